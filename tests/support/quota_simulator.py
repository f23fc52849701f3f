"""A folder with a quota, for gating a filesystem server. A file's content is cut to 10 characters."""

from turnout_gate import Simulator


class Quota(Simulator):
    def __init__(self):
        self.actions = {"write_file": {"type": "object"}, "wait": {"type": "object"}}

    def load(self, state):
        return dict(state)

    def dump(self, model):
        return model

    def apply(self, fork, action):
        if action.tool == "wait":
            return None
        content = action.arguments["content"][:10]
        fork[action.arguments["path"]] = len(content)
        return action.arguments | {"content": content}

    def violations(self, model):
        return {"quota:disk": sum(model.values()) - 25}
