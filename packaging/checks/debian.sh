#!/usr/bin/env bash
# usage: debian.sh [DIST], as root. Needs debootstrap, strace and Xvfb.
# Installs the .deb in a bare Debian root, then uses it and the portable archive as an ordinary, offline user.
. "$(dirname "$0")/common.sh"
root=$scratch/root

run_offline() {
    # shellcheck disable=SC2016
    unshare --net --mount xvfb-run --auto-servernum --server-args="-ac -screen 0 1600x1000x24" sh -ec '
        root=$1; shift
        mount -t proc proc "$root/proc"
        mount --rbind /dev "$root/dev"
        mount --bind /tmp/.X11-unix "$root/tmp/.X11-unix"
        strace --follow-forks --seccomp-bpf --trace=connect,sendto,sendmsg,sendmmsg -A --output="$root.calls" \
            chroot --userspec=clinician:clinician "$root" env -i --chdir=/home/clinician \
            HOME=/home/clinician PATH=/usr/bin:/bin LANG=C.UTF-8 DISPLAY="$DISPLAY" "$@"' sh "$root" "$@"
}

print_step "Checksums"
(cd "$dist" && sha256sum --check isoline-*-linux.sha256)

print_step "Install in a bare Debian 12"
debootstrap --variant=minbase bookworm "$root" >"$results/install.log"
cp "$dist"/isoline_*_amd64.deb "$root/tmp/isoline.deb"
chroot "$root" sh -ec 'apt-get update; apt-get install --yes --no-install-recommends /tmp/isoline.deb' \
    >>"$results/install.log" 2>&1 || fail "see $results/install.log"
! chroot "$root" sh -c 'command -v python3 || command -v python' || fail "the root has a Python of its own"
chroot "$root" useradd --create-home clinician
mkdir "$root/tmp/.X11-unix" "$root/recordings"
install --mode=444 "$recording".* "$root/recordings"

print_step "Self-test, as an ordinary user with no network"
run_offline isoline self-test --out self-test

print_step "A real recording"
run_offline isoline analyze /recordings/e0103.hea --out analysis
cp -r "$root"/home/clinician/{self-test,analysis} "$results"
cat "$results/analysis/e0103/episodes.csv"

print_step "The libraries for record systems and for a shared store"
run_offline sh -ec 'for suffix in dcm hl7; do isoline report /recordings/e0103.hea --out "report.$suffix"; done
    /opt/isoline/runtime/bin/python3.11 -c "import psycopg"'

print_step "No connection was even attempted, by Python or by native code"
grep -q X11-unix "$root.calls" || fail "strace did not even see the connection to the display"
! grep sa_family=AF_INET "$root.calls" || fail "the program tried to reach the network"

print_step "Remove the package"
chroot "$root" dpkg --purge isoline
[ ! -e "$root/opt/isoline" ] || fail "files were left in /opt/isoline"

print_step "The portable archive, in a directory with a space in its name"
mkdir "$root/home/clinician/my programs"
tar --extract --strip-components=1 --file "$dist"/isoline-*-linux-x86_64.tar.gz -C "$root/home/clinician/my programs"
run_offline "my programs/bin/isoline" self-test
print_step "Passed"
