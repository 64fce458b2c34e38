"""Classes given by several annotators: who said what, and how far each can be trusted."""
