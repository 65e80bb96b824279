"""Whether code is an installed library's, which a version identifies, or the user's own."""

import site
import sys
import sysconfig
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType, ModuleType

from jupyter_stack.data.digest import digest

_PACKAGE = Path(__file__).resolve().parents[1]
# Every fit goes through these, whatever its learner.
FOUNDATIONS = ("numpy", "pandas", "scipy", "sklearn")
# The packages that pip knows by another name.
DISTRIBUTIONS = {"sklearn": "scikit-learn", "imblearn": "imbalanced-learn"}


@cache
def _library_folders() -> tuple[Path, ...]:
    paths = sysconfig.get_paths()
    folders = [paths["stdlib"], paths["platstdlib"], *site.getsitepackages(), site.getusersitepackages()]
    # On Windows the environment's own folder is among them, and that may be the user's project.
    return (_PACKAGE, *(Path(folder).resolve() for folder in folders if folder != sys.prefix))


@cache
def is_library_file(file: str) -> bool:
    path = Path(file).resolve()
    installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return installed or any(path.is_relative_to(folder) for folder in _library_folders())


def is_library_code(code: CodeType) -> bool:
    file = code.co_filename
    return file.startswith("<frozen") or (not file.startswith("<") and is_library_file(file))


def is_users(module: ModuleType | None) -> bool:
    """True for the notebook, and for Python modules that can change without a new version."""
    if module is None or module.__name__ == "__main__":
        return True
    if file := vars(module).get("__file__"):
        return file.endswith(".py") and not is_library_file(file)
    if folders := list(vars(module).get("__path__", ())):
        return not all(map(is_library_file, folders))
    top = module.__name__.partition(".")[0]
    if top != module.__name__ and top in sys.modules:
        return is_users(sys.modules[top])
    return top not in sys.builtin_module_names and top not in sys.stdlib_module_names


@cache
def version_of(package: str) -> str:
    if package in sys.stdlib_module_names:
        return "{}.{}".format(*sys.version_info)
    if package == _PACKAGE.name:
        return source_digest("**")
    module = __import__(package)
    if (file := getattr(module, "__file__", None)) and not is_library_file(file):
        return digest(Path(file).read_bytes())  # the user's own compiled module
    if version := getattr(module, "__version__", None):
        return str(version)
    return " ".join(sorted(metadata.version(name) for name in metadata.packages_distributions().get(package, ())))


@cache
def source_digest(*folders: str) -> str:
    """Our own code's version. Reading it, rather than trusting a number, also covers a checkout."""
    files = (file for folder in folders for file in sorted(_PACKAGE.glob(f"{folder}/*.py")))
    return digest(*(file.read_text(encoding="utf-8") for file in files))  # as text, whatever its line ends
