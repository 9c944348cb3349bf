"""The lark grammar of hdlang, in hdlang.lark."""
