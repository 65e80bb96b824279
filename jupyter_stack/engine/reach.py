"""Which parts of libraries the user's code may use and still be cached.

A part is accounted for if it reads nothing but its arguments, or reads only in ways that `files`
watches. Whatever isn't listed here is not.
"""

import re
from dataclasses import dataclass, field

_ACCOUNTED = set(
    """
    __future__ abc array ast base64 binascii bisect blake2 builtins bz2 calendar cmath codecs collections concurrent
    configparser contextlib copy copyreg csv dataclasses datetime decimal difflib enum errno fnmatch fractions functools
    gc glob graphlib gzip hashlib heapq hmac html io ipaddress itertools json keyword logging lzma math md5 numbers
    operator pathlib pickle pprint queue random re reprlib sha1 sha2 sha256 sha512 shlex shutil statistics string struct
    tarfile tempfile textwrap tomllib traceback types typing unicodedata warnings weakref xml zipfile zlib zoneinfo
    catboost cloudpickle dateutil imblearn joblib jupyter_stack lightgbm narwhals numpy pandas polars pyarrow pytz scipy
    sklearn threadpoolctl tqdm typing_extensions xgboost xxhash yaml
    category_encoders feature_engine numba patsy skrub statsmodels sympy
    """.split()  # noqa: SIM905
)
_OF_PATHS = r"(?!get[ac]time|samefile|ismount)\w+"
_NATIVE = "listdir|scandir|fspath|mkdir|rmdir|remove|unlink|rename|replace|fsync|_exit|kill|getpid|cpu_count"
# Packages of which only these names are.
_ACCOUNTED_IN_PART = {
    "os": rf"{_NATIVE}|path\.{_OF_PATHS}|environb?|getenvb?|_Environ|getcwd|access|walk|makedirs|PathLike|sep"
    "|linesep|pathsep|devnull|name|fsencode|fsdecode|[A-Z]_[A-Z]+",
    # `from os import getcwd` gives the function itself, which stays as it is while `os.getcwd` is watched.
    **dict.fromkeys(("posix", "nt"), _NATIVE),
    "genericpath": rf"(?!getsize|getmtime){_OF_PATHS}",
    **dict.fromkeys(("posixpath", "ntpath"), _OF_PATHS),
    "sys": "stdout|stderr|float_info|maxsize|version|version_info|platform|exc_info|exit|getsizeof|intern",
    "resource": r"setrlimit|RLIM\w+",
    "time": "sleep|strptime|struct_time",
    "inspect": r"signature|Signature|Parameter|is\w+|getfullargspec",
    "threading": "Thread|Lock|RLock|local",
    "urllib": "parse",
    "uuid": r"UUID|SafeUUID|uuid3|uuid5|NAMESPACE_\w+",
    "IPython": r"(core\.)?display\w*",
}
# What reads files or databases in native code, among the names of a package that is otherwise accounted for.
_READERS = {
    "pandas": r"read_(parquet|feather|orc|hdf|sql\w*|clipboard|spss|iceberg|gbq|xml|html)|HDFStore",
    "polars": r"(read|scan)_(?!text|bytes)\w+|LazyFrame|SQLContext|sql|Catalog",
    "narwhals": r"(read|scan)_(?!text|bytes)\w+|LazyFrame",
    "pyarrow": r"_?(parquet|csv|json|feather|orc|dataset|fs|ipc|flight)|memory_map|OSFile|input_stream",
    "numpy": "ctypeslib",
    "scipy": "mmread|mminfo",
    "catboost": "quantize",
}
_CLOCKS = {"now", "utcnow", "today"}
_DATE_PARSERS = {"Timestamp", "to_datetime", "datetime64", "Period", "date_range", "period_range", "DatetimeIndex"}
_GENERATORS = {"default_rng", "RandomState", "SeedSequence", "PCG64", "MT19937", "Philox", "SFC64", "Random", "seed"}
# Python salts the hash of a text differently in each process.
_UNREPEATABLE = {"builtins.hash", "builtins.input", "random.SystemRandom"}
_FILE_STATUS = re.compile(r"st_(size|mode|ino|uid|gid|\w*time(_ns)?)|disk_usage")


@dataclass
class Reach:
    """What a learner holds or names outside the user's own code."""

    names: set[str] = field(default_factory=set)  # with their modules: "os.path.exists"
    methods: set[str] = field(default_factory=set)  # attributes of objects that aren't known before it runs
    called_bare: set[str] = field(default_factory=set)  # with no argument, or with None
    texts: set[str] = field(default_factory=set)
    looks_up_any_name: bool = False
    has_sets: bool = False  # whose order differs from process to process
    # Packages whose estimators it holds. They are cached without the user's code, and so beside it too.
    estimators_from: set[str] = field(default_factory=set)

    def unaccounted(self) -> str | None:
        """Why its result may change while its code and data don't."""
        if clock := self.clock():
            return f"its code reads the clock, with `{clock}`"
        if unseeded := self.called_bare & _GENERATORS:
            return f"its code calls `{min(unseeded)}` with no seed"
        unknown = self.readers() or sorted(name for name in self.names if not self._is_accounted(name))
        return f"its code uses `{unknown[0]}`, and what that reads can't be watched" if unknown else None

    def clock(self) -> str | None:
        words = self.methods.union(*(name.split(".") for name in self.names))
        found = words & _CLOCKS
        found |= {name for name in self.names if name.startswith("time.") and not self._is_accounted(name)}
        if words & _DATE_PARSERS:
            found |= {repr(text) for text in self.texts & _CLOCKS}
        return min(found, default=None)

    def readers(self) -> list[str]:
        """Those of files and databases that are known, and can't be watched."""
        found = {method for method in self.methods if _FILE_STATUS.fullmatch(method)}
        for package, pattern in _READERS.items():
            is_reader = re.compile(pattern).fullmatch
            names = [name for name in self.names if name.partition(".")[0] == package]
            found.update(name for name in names if any(map(is_reader, name.split("."))))
            if package in names:  # the module itself is passed around, so any attribute may be its
                found.update(filter(is_reader, self.methods | self.texts))
                if self.looks_up_any_name and any(text.startswith(("read_", "scan_")) for text in self.texts):
                    found.add(f"getattr({package}, ...)")
        return sorted(found)

    def _is_accounted(self, name: str) -> bool:
        package, _, rest = name.partition(".")
        if pattern := _ACCOUNTED_IN_PART.get(package):
            return bool(re.match(rf"({pattern})(\.|$)", rest))
        # The native half of a standard module has its name, after an underscore.
        known = package in _ACCOUNTED or package.lstrip("_") in _ACCOUNTED or package in self.estimators_from
        return known and name not in _UNREPEATABLE and not _FILE_STATUS.fullmatch(rest)
