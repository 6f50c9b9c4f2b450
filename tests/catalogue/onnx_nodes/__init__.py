"""Translations of ONNX nodes into the catalogue, one module for each group of families.

A module's `NODES` maps a node type to `translate(run, *inputs, **attributes)`, which returns the
node's outputs by calling `run(operator, *arrays, **attrs)`, xref's exact answer. It raises
`NotInCatalogue` for a form of the node that no operator has.
"""


class NotInCatalogue(Exception):
    pass
