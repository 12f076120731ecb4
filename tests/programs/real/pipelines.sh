#!/usr/bin/env bash
# Arithmetic, traps, background jobs, coprocesses and timed reads.
set -euo pipefail

sum_of_squares() {
    local sum=0 i
    for ((i = 0; i < $1; i++)); do ((sum += i * i % 7)) || true; done
    echo "$sum"
}

trap 'echo caught' USR1
trap 'echo leaving' EXIT
kill -USR1 $$
for job in 1 2 3; do sum_of_squares "${job}0000" >"sum$job" & done
wait
cat sum1 sum2 sum3 <(sum_of_squares 30000) | sort -rn | tr '\n' ' '

coproc cat
echo "through a coprocess" >&"${COPROC[1]}"
read -r line <&"${COPROC[0]}"
read -r -t 0.05 <&"${COPROC[0]}" || echo "$line, then status $?"
input=${COPROC[1]}
exec {input}>&-
wait
exit 3
