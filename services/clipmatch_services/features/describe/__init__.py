"""The larger models of `clipmatch describe`. Only `pictures`, `speech`, `text` and `runtime` need its extra."""
