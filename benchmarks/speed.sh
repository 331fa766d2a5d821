#!/usr/bin/env bash
# The speed figures in docs/performance.md. `make bench` runs it with the servers and the peers.
set -euo pipefail
export OPENBLAS_NUM_THREADS=1

run() {
  echo "== $*"
  python -m "benchmarks.$1" "${@:2}"
}

run latency
run replay
run scrape
run backlog pricer relay bytewax quix faust --rounds 6
run backlog pricer --products 10000 --skew 1 --rounds 6
run backlog pricer --products 2900 --rounds 2
run backlog pricer --products 2900 --rounds 2 --distinct
run apply
run backlog pricer --workers 2 --rounds 4
run backlog pricer --workers 4 --rounds 4
for variation in "" "--producer-batch 10" "--id-length 200" --buyers "--silent --set window='2s'" \
  "--prices 200" "--set list_price=20 --set holdout=0.1" "--set stock=1000000 --set season='1h'" \
  "--set segments=['a','b','c','d'] --segments a,b,c,d" "--set category='all'" "--set max_changes=10"; do
  # shellcheck disable=SC2086
  run backlog pricer --rounds 2 $variation
done
for policy in auto thompson ucb ucb-hoeffding epsilon-greedy etc exp3 greedy fixed sliding-ucb discounted-thompson; do
  run backlog pricer --rounds 2 --round 20000 --set "policy='$policy'"
done
run overview
run api
run memory --quotes 2004000 --products 100000
run memory --quotes 4320000 --buyers
run memory --quotes 4320000 --buyers --silent
echo "== pricer --help"
time pricer --help >/dev/null
