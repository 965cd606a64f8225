#!/usr/bin/env bash
# Benchmarks. docs/performance.md and docs/results.md hold their current output.
#
#   run.sh [kernels [FILTER]]              each kernel beside its fastest peer; installs the Python peers
#   run.sh commands CORPUS                 every step's command on a small and a large input, and --help
#   run.sh recipe CORPUS [KALDI_SCRIPT]    whole recipes, and --nj 2 against --nj 1
#   run.sh hosts CORPUS [OPTION...]        a recipe on three network namespaces, two of which fail; needs root
#   run.sh gpu kernels                     the kernels on a GPU beside one core
#   run.sh gpu recipe CORPUS [OPTION...]   a recipe on the CPU and on a GPU: its scores and times
#   run.sh scale                           NIST size on generated statistics
#   run.sh long_list                       VoxCeleb1-E's shape on generated statistics and vectors
#   run.sh methods CORPUS                  JFA regimens and compensation methods
#   run.sh casework CORPUS MODEL           casework's accuracy, refusals and speed
#   run.sh whole_case PART MODEL INPUT...  several voices, several suspects and real codecs; alone, it lists the parts
#   run.sh network CORPUS ONNX [SCRIPT]    a pretrained network beside sherpa-onnx and PyTorch, and on three hours
#   run.sh safety PART MODEL INPUT...      false identifications; `run.sh safety` lists the parts
#
# CORPUS is in egs/custom's layout. Kaldi takes part if its programs are on PATH. Files go under $BENCH_WORK.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
what=${1:-kernels}
[[ $what =~ ^(kernels|commands|recipe|hosts|gpu|scale|long_list|methods|casework|whole_case|network|safety)$ ]] || { sed -n 's/^# \{0,1\}//p' "$0" | grep -v "^!\|shellcheck\|^peer"; exit 0; }
# shellcheck source=/dev/null
source "$here/../../utils/environment.sh"
[[ ${JFAKIT_PYTHON:-} ]] || make_environment test
activate ""
export PYTHONPATH=$PYTHONPATH:$here/..
work=${BENCH_WORK:-$JFAKIT_ROOT/build/bench}
mkdir -p "$work"

# peer NAME WITHOUT_DEPENDENCIES WITH_DEPENDENCIES: the peers need library versions of their own.
peer() {
  [[ ! -f $work/$1/installed ]] || return 0
  # shellcheck disable=SC2086
  python -m venv "$work/$1" && "$work/$1/bin/pip" install -q $3 && "$work/$1/bin/pip" install -q --no-deps $2 &&
    touch "$work/$1/installed"
}
if [[ $what == kernels ]]; then
  peer old "hyperion-ml==0.3.2 sidekit==1.4.3.2" "audioop-lts librosa h5py pandas scikit-learn matplotlib pyyaml tqdm six" || true
  peer bob bob.learn.em==3.3.1 "dask-ml h5py" || true # its own pins would build a NumPy that has no BLAS
fi
exec python "$here/$what.py" "$work" "${@:2}"
