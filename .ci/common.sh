# shellcheck shell=bash
# Sourced by each job. It leaves the job in the checkout, with a folder $scratch outside it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Two jobs share the machine, and the tests' matrices are small.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# Or each process that a test starts would compile scikit-learn's source again.
unset PYTHONDONTWRITEBYTECODE

# install_system_packages [PACKAGE...]: installs those, make, and what the service's tests need.
install_system_packages() {
    local program packages=(make curl postgresql "$@") apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    for program in apt-get cargo python3; do
        command -v "$program" >/dev/null || { echo "the checks need $program" >&2; return 1; }
    done
    if grep -qx ID=debian /etc/os-release; then
        packages+=(chromium chromium-driver)
    elif ! hash chromium chromedriver; then # Ubuntu packages them only as a snap.
        echo "the checks need chromium and chromedriver" >&2
        return 1
    fi
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install --no-install-recommends "${packages[@]}" >/dev/null
}

# conda_env NAME PACKAGE...: installs programs from conda-forge into $scratch/NAME.
conda_env() {
    flock .ci/common.sh micromamba create --quiet --yes --override-channels --channel conda-forge \
        --prefix "$scratch/$1" "${@:2}"
}

# built PATTERN: prints the path of the one file in dist/ that matches.
built() {
    local files
    mapfile -t files < <(compgen -G "$PWD/dist/$1")
    ((${#files[@]} == 1)) || { echo "expected one dist/$1: run .ci/jobs/wheel" >&2; return 1; }
    echo "${files[0]}"
}

# install_wheel VERSION [ARGUMENT...]: puts that Python on the path, with the x86-64 wheel, its
# extras and the test group. Arguments go to `uv pip install`.
install_wheel() {
    local wheel
    wheel=$(built '*x86_64.whl')
    conda_env python "python=$1" uv
    PATH=$scratch/python/bin:$PATH
    uv pip install --quiet --python "$scratch/python" "${wheel}[all]" --group test "${@:2}"
    python --version
    uv pip freeze --quiet --python "$scratch/python" | paste -sd ' '
}

# test_wheel [ARGUMENT...]: runs pytest, by default on all tests and the installed docstrings.
test_wheel() {
    (($#)) || set -- tests --pyargs hitopk
    # The tests give LogisticRegression the arguments that every version knows. tests/test_docs.py
    # overrides this filter, so the manual and the library's defaults may use nothing deprecated.
    python -m pytest --quiet -p no:cacheprovider --basetemp "$scratch/pytest" \
        -o 'filterwarnings=ignore:.*deprecated in version 1.10:FutureWarning' "$@"
}
