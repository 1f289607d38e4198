import unittest

from witwire_sdk import Message

from plugin import Plugin


class PluginTest(unittest.TestCase):
    def test_writes_a_line_for_each_turn(self) -> None:
        turns = [Message("system", "Be brief."), Message("user", "Hi")]
        self.assertEqual(Plugin().normalize(turns), "system: Be brief.\nuser: Hi")
