"""Reveals an agent's tools to its model a few at a time, whatever the framework and the provider.

Each request to the model is a `Step`. What a step revealed is a small record, which the conversation keeps with one of
its messages. A request is written from the messages and their records alone, so it always begins with the last one.
"""
