#!/usr/bin/env bash
# Commits the file that the argument names in several versions, then packs with threads, clones and checks.
set -euo pipefail
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
export GIT_{AUTHOR,COMMITTER}_NAME=Test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.org
export GIT_{AUTHOR,COMMITTER}_DATE=2020-01-01T00:00:00Z

git init --quiet --initial-branch=main original
cd original
for version in 1 2 3; do
    sed -n "/^$version.0/d; 1,150000p" "$1" >numbers
    git add numbers
    git commit --quiet --message="Version $version"
done
git -c pack.threads=3 repack -adfq
git clone --quiet --no-local . ../copy
git -C ../copy fsck
git -C ../copy log --stat
