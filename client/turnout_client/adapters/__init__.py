"""Turnout inside an agent that already has its tools.

`langchain`, `openai_agents` and `pydantic_ai` each upload the agent's tools, reveal them to the model as they are
needed, and report how each call went. `turnout_client.disclosure` decides; these only translate.
"""
