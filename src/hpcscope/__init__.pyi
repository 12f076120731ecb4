from hpcscope.analysis.api.run import Run, open
from hpcscope.analysis.api.table import Table
from hpcscope.errors import HpcscopeError
from hpcscope.regions import region

__all__ = ["HpcscopeError", "Run", "Table", "__version__", "open", "region"]
__version__: str
