#!/usr/bin/env bash
# usage: wheel.sh [DIST]. Needs Xvfb and xdotool.
# Installs the last commit in fresh environments, from a wheel and from a git URL, and uses each on a real recording.
. "$(dirname "$0")/common.sh"
cd "$scratch"

check_installation() {
    local name=$1 source=$2
    print_step "Install from $source"
    python3 -m venv "$name"
    "$name/bin/pip" install --quiet "$source"
    ! "$name/bin/pip" show torch 2>/dev/null || fail "torch was installed"
    "$name/bin/isoline" analyze "$recording.hea" --out "$results/$name"
    "$name/bin/python" "$checks/compare_episodes.py" "$results/$name/e0103/episodes.csv" "$recording.atr"
    ISOLINE_WORKSPACE=$scratch/workspace-$name xvfb-run --auto-servernum --server-args="-screen 0 1600x1000x24" \
        "$name/bin/python" "$checks/capture_window.py" "$recording.hea" "$results/$name/window.png"
}

git clone --quiet "$project" source
python3 -m pip wheel --quiet --no-deps --wheel-dir built ./source
check_installation wheel "$(echo built/isoline-*.whl)"
check_installation git "git+file://$scratch/source"
print_step "Passed"
