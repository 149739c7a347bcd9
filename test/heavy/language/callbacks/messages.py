"""Prints each debug task's host and message as a line of JSON, and nothing else."""

import json

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "messages"

    def v2_runner_item_on_ok(self, result):
        if result._task.action.split(".")[-1] == "debug":
            print(json.dumps([result._host.name, result._result.get("msg")]), flush=True)

    def v2_runner_on_ok(self, result):
        if "results" not in result._result:
            self.v2_runner_item_on_ok(result)
