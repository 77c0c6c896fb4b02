#!/usr/bin/env bash
# Usage: install.sh cpu|gpu|isaacsim HOME_FOLDER [UV_OPTION]...
# Installs the clone around this script into HOME_FOLDER/venv, and makes that a home for Ray.
set -euo pipefail
variant=$1
home=$(realpath "$2")
shift 2
cd "$(dirname "$0")/.."

# Isaac Lab accepts only Python 3.12.
python=python3.12
case $variant in
  cpu) python=python$(cat .python-version) what=(. --constraints constraints.txt) ;;
  gpu) what=('.[isaac]' --constraints constraints-isaac.txt --overrides overrides.txt) ;;
  # Isaac Sim conflicts with the constraints, but the manifests name one version of Ray.
  isaacsim) what=('.[isaacsim]' "$(grep '^ray==' constraints.txt)" --overrides overrides-isaacsim.txt) ;;
  *) echo "unknown variant '$variant'; choose from cpu, gpu, isaacsim" >&2 && exit 1 ;;
esac
uv venv --python "${PYTHON:-$python}" "$home/venv"
uv pip install --python "$home/venv" "${what[@]}" "$@"

# Without this file, a head asks cloud metadata addresses about its machine.
echo '{}' >"$home/ray_bootstrap_config.yaml"
# Ray's launchers use login shells, which reset the image's PATH.
printf 'source %q\n' "$home/venv/bin/activate" >>"$home/.bash_profile"
