.PHONY: encoder languages

encoder: install-train  ## Train the default model again, and write encoders/turnout_encoders/models/general.safetensors
	$(BIN)/python -m turnout_encoders.training.general $(SHARED)/training $(ARGS)

languages: install  ## Fit the second model's map and count the lexicon again, in encoders/turnout_encoders/languages
	$(BIN)/python -m turnout_encoders.training.languages $(SHARED) $(ARGS)
