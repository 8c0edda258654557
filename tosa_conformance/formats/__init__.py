"""Each format is read into a graph, and takes that graph's edits back."""

from .inputs import GRAPH_SUFFIXES, Document, is_bytecode, is_flatbuffer, is_graph_name, opened

__all__ = ["GRAPH_SUFFIXES", "Document", "is_bytecode", "is_flatbuffer", "is_graph_name", "opened"]
