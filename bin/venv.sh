# Sourced by the scripts beside it: makes .venv on first use, and again when pyproject.toml changes.
root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
venv=$root/.venv

# use_venv NAME REQUIREMENT: installs REQUIREMENT unless the stamp NAME is current.
use_venv() {
  cmp -s "$root/pyproject.toml" "$venv/$1.stamp" && return
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "graphknow needs Python 3.11 or newer as python3." >&2
    exit 1
  fi
  echo "Installing into $venv ..." >&2
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv" >&2
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$2" >&2 </dev/null
  cp "$root/pyproject.toml" "$venv/$1.stamp"
}
