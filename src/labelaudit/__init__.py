"""Find wrong labels by coding rate reduction."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi load on first use, so that `labelaudit --help` does not wait for
# scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
