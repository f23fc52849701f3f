.PHONY: encoder

encoder: install-train  ## Train the default model again, and write encoders/turnout_encoders/models/general.safetensors
	$(BIN)/python -m turnout_encoders.training.general $(SHARED)/training $(ARGS)
