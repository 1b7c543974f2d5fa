#!/usr/bin/env bash
# usage: wine.sh [DIST]. Needs Wine, Xvfb, the DejaVu fonts, and the Linux archive in DIST to compare with.
# Installs, upgrades, uses and uninstalls the Windows installer in a new Wine prefix.
[ -n "${ISOLINE_CHECK_DISPLAY:-}" ] || ISOLINE_CHECK_DISPLAY=1 exec xvfb-run --auto-servernum "$0" "$@"
. "$(dirname "$0")/common.sh"
unset ISOLINE_WORKSPACE
# Wine 8's own C runtime lacks functions that NumPy needs, and Qt's native Windows platform aborts in it.
export WINEPREFIX=$scratch/wine WINEDEBUG=-all WINEDLLOVERRIDES="ucrtbase=n,b;mscoree,mshtml,winemenubuilder.exe="
installer=$(echo "$dist"/isoline-*-setup.exe)
user=$WINEPREFIX/drive_c/users/$(id -un)
program=$user/AppData/Local/Programs/Isoline
workspace=$user/AppData/Local/Isoline

is_registered() { wineserver --wait; grep -qi isoline "$WINEPREFIX/user.reg"; }
is_in_start_menu() { [ -n "$(find "$user" -name Isoline.lnk)" ]; }
# Through cmd, to prove that it is on PATH, and through pipes, the only streams that Wine hands on.
isoline() { : | wine cmd /c isoline "$@" 2>&1 | cat; }

print_step "Checksums"
(cd "$dist" && sha256sum --check isoline-*-windows.sha256)

print_step "Silent installation"
wineboot --init 2>/dev/null
wine winecfg -v win10
cp /usr/share/fonts/truetype/dejavu/*.ttf "$WINEPREFIX/drive_c/windows/Fonts"
wine "$installer" /S
is_registered || fail "nothing was registered"
is_in_start_menu || fail "no Start menu entry"
wine reg query 'HKCU\Software\Classes\.edf\OpenWithProgids' /v Isoline.Recording

print_step "Upgrade"
mkdir -p "$workspace"
echo "a reviewer's work" >"$workspace/kept.txt"
touch "$program/runtime/stale.py"
wine "$installer" /S
[ ! -e "$program/runtime/stale.py" ] || fail "a file of the old version was left"

print_step "Self-test"
cd "$results"
isoline self-test --offscreen --out self-test

print_step "The same episodes as on Linux"
isoline analyze "$(winepath --windows "$recording.hea")" --out windows
tar --extract --strip-components=1 --file "$dist"/isoline-*-linux-x86_64.tar.gz -C "$scratch"
ISOLINE_WORKSPACE=$scratch/workspace "$scratch/bin/isoline" analyze "$recording.hea" --out linux
cat windows/e0103/episodes.csv
[ "$(wc -l <linux/e0103/episodes.csv)" -gt 1 ] || fail "no episodes to compare"
diff --strip-trailing-cr {linux,windows}/e0103/episodes.csv || fail "the episodes differ"

print_step "The libraries for record systems and for a shared store"
# Wine passes on a variable of Qt's only under this prefix.
export WINEQT_QPA_PLATFORM=offscreen WINEQT_QPA_FONTDIR='C:\windows\Fonts'
for suffix in dcm hl7; do isoline report "$(winepath --windows "$recording.hea")" --out "report.$suffix"; done
: | wine "$program/runtime/python.exe" -c "import psycopg" 2>&1 | cat

print_step "Silent uninstallation"
wine "$program/uninstall-isoline.exe" /S
! is_registered || fail "registry entries were left"
! is_in_start_menu || fail "the Start menu entry was left"
[ ! -e "$program" ] || fail "files were left in the program's directory"
[ -s "$workspace/kept.txt" ] || fail "the workspace was touched"
print_step "Passed"
