# The GPU path. smoke-gpu needs only torch, sentence-transformers and a model: no network, no .venv, no pytest.
GPU_MODEL ?= out/gpu-model
GPU_PYTHON ?= $(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON))
# With no install of Turnout, its packages are found in the checkout.
smoke-gpu $(GPU_MODEL): export PYTHONPATH := service:encoders$(if $(PYTHONPATH),:$(PYTHONPATH))

.PHONY: smoke-gpu gpu-model install-gpu

smoke-gpu: $(GPU_MODEL)  ## Test and time the GPU path; DEVICE=cpu rehearses it without a GPU
	GPU_MODEL=$(GPU_MODEL) GPU_DEVICE=$(or $(DEVICE),cuda) $(GPU_PYTHON) -m unittest -v tests.encoders.runtimes.test_cuda
	$(GPU_PYTHON) -m benchmarks.speed.gpu --model $(GPU_MODEL) --device $(or $(DEVICE),cuda) $(ARGS)

gpu-model: $(GPU_MODEL)  ## The default model in half precision (45 MB), to carry to a machine with no network

$(GPU_MODEL):
	$(GPU_PYTHON) -m benchmarks.speed.half_model $@

install-gpu: .venv/installed-gpu  ## Put a CUDA build of torch and faiss-gpu into .venv
	$(BIN)/python -c 'import faiss, torch; print("GPUs: torch sees", torch.cuda.device_count(), "and faiss", faiss.get_num_gpus())'

# A CPU build of torch satisfies any pin without a local label, so it goes first.
# faiss-cpu and faiss-gpu write the same files, so faiss-gpu is written last. It has no wheels but for x86-64.
.venv/installed-gpu: .venv/installed
	if $(BIN)/python -c 'import torch; assert not torch.version.cuda' 2>/dev/null; then $(BIN)/pip uninstall --yes torch; fi
	$(PIP_INSTALL) --editable '.[gpu]'
	if [ "$$(uname -sm)" = "Linux x86_64" ]; then $(PIP_INSTALL) --force-reinstall --no-deps faiss-gpu; fi
	touch $@
