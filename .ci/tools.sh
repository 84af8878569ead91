# Shared by the scripts here, which run from the repository's root. What they fetch is kept in .ci/cache.
cache=$PWD/.ci/cache
mkdir -p "$cache"
PATH=$cache/uv/bin:$PATH

debian() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local as_root=$([[ $EUID -eq 0 ]] || echo sudo)
  $as_root apt-get update -qq
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_forge FOLDER ARGUMENTS: for the programs that Debian lacks. Needs micromamba.
conda_forge() {
  [[ -d $1/conda-meta ]] || micromamba create -q -y -p "$1" -c conda-forge "${@:2}" >/dev/null
}

# wheels PLATFORM FOLDER [MORE]: the locked dependencies, for Python 3.12 on another system.
wheels() {
  uv export -q --locked --no-dev --no-emit-project --no-hashes |
    uv pip install -q --python-version 3.12 --python-platform "$1" --only-binary :all: --target "$2" -r - "${@:3}"
}

step() { printf '\n== %s (at %d s)\n' "$1" $SECONDS; }

uv --version >/dev/null 2>&1 || python3 -m pip install -q --target "$cache/uv" uv
