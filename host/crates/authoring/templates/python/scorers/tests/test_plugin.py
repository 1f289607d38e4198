import unittest

from witwire_sdk import Message

from plugin import Plugin


class PluginTest(unittest.TestCase):
    def test_counts_only_questions(self) -> None:
        self.assertTrue(Plugin().score(Message("assistant", "Which order?"), [], None).hit)
        self.assertFalse(Plugin().score(Message("assistant", "It has shipped."), [], None).hit)
