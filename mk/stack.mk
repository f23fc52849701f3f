# The deployed topology: as local processes, or under compose.
COMPOSE ?= docker compose
# A project and ports of its own, so that it never touches a stack that is in use.
SMOKE := API_PORT=0 GRAFANA_PORT=0 $(COMPOSE) -p turnout-smoke -f docker/compose.yaml $(if $(GPU),-f docker/compose.gpu.yaml)

.PHONY: stack secrets smoke-compose

stack: install  ## Run Redis, the encoder, two API replicas and Prometheus (needs redis-server and prometheus)
	$(BIN)/python -m deploy.local $(ARGS)

secrets:  ## Write random tokens and passwords to docker/.env, unless it exists
	$(PYTHON) -m deploy.local.credentials

smoke-compose: secrets  ## Build the images, start the compose stack, use it and remove it (needs an engine; GPU=1)
	@docker info > /dev/null 2>&1 || { echo "make smoke-compose needs a running Docker engine" >&2; exit 1; }
	trap '$(SMOKE) down --volumes' EXIT; trap 'exit 1' INT TERM; \
	$(SMOKE) up --build --wait \
		&& $(PYTHON) -m deploy.local.smoke \
			--api "http://$$($(SMOKE) port api 8700)" --grafana "http://$$($(SMOKE) port grafana 3000)" \
		|| { $(SMOKE) logs --tail 30; exit 1; }
