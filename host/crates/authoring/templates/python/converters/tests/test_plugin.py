import unittest

from witwire_sdk import Piece

from plugin import Plugin


class PluginTest(unittest.TestCase):
    def test_puts_text_in_upper_case(self) -> None:
        self.assertEqual(Plugin().convert(Piece("naïve"), 0), Piece("NAÏVE"))
