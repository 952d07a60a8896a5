# Sourced by the other scripts, from the top of the checkout.

# Make .venv if it is missing, install the project there with one extra, and put it on PATH.
use_environment() {
    if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
        for python in python3 python3.14 python3.13 python3.12 python3.11 python ""; do
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        [ -n "$python" ] || fail "Python 3.11 or later is not on PATH; install it"
        echo "Making a virtual environment in .venv" >&2
        "$python" -m venv --clear .venv || fail "Python cannot make a virtual environment; on Debian, install python3-venv"
    fi
    wanted="$PWD $(cksum <pyproject.toml)"
    if [ "$(cat ".venv/installed-$1" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing .[$1] into .venv" >&2
        .venv/bin/python -m pip install -qq --disable-pip-version-check --editable ".[$1]"
        echo "$wanted" >".venv/installed-$1"
    fi
    PATH="$PWD/.venv/bin:$PATH"
}

fail() {
    echo "$0: $1" >&2
    exit 1
}
