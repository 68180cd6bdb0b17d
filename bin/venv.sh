# Sourced by the scripts beside it: makes .venv on first use, and again when pyproject.toml changes
# or the checkout moves.
root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
venv=$root/.venv

wanted() { printf '%s\n%s' "$root" "$(<"$root/pyproject.toml")"; }
is_current() { [ -x "$venv/bin/python" ] && [ -f "$venv/$1.stamp" ] && [ "$(<"$venv/$1.stamp")" = "$(wanted)" ]; }

# use_venv NAME REQUIREMENT: installs REQUIREMENT unless the stamp NAME is current.
use_venv() {
  is_current "$1" && return
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "graphknow needs Python 3.11 or newer as python3." >&2
    exit 1
  fi
  # Agents start together: one installs while the others wait. The lock lasts as long as descriptor 9.
  {
    python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    is_current "$1" && return
    echo "Installing into $venv ..."
    [ -x "$venv/bin/pip" ] && [ -x "$venv/bin/python" ] || python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$2"
    wanted >"$venv/$1.stamp"
  } 9>"$root/.venv.lock" >&2 </dev/null
}
