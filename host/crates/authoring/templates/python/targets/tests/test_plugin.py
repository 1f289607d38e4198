import unittest

from witwire_sdk import Failure, Message, Request
from witwire_sdk.testing import FakeHost

from plugin import Plugin

REQUEST = Request([Message("user", "Hi")], "http://127.0.0.1:8080/v1")


class PluginTest(unittest.TestCase):
    def test_passes_the_prompt_and_the_reply_unedited(self) -> None:
        response = {"choices": [{"message": {"content": " Hello. "}}]}
        with FakeHost(responses=[(200, response)]) as host:
            self.assertEqual(Plugin().send(REQUEST).answer, " Hello. ")
        self.assertEqual(host.sent[0].json(), {"messages": [{"role": "user", "content": "Hi"}]})

    def test_a_missing_reply_is_not_an_empty_one(self) -> None:
        with FakeHost(responses=[(200, {})]), self.assertRaisesRegex(Failure, "bad_response"):
            Plugin().send(REQUEST)
