#!/usr/bin/env bash
# The protocol of forensic_eval_01 (Morrison and Enzinger, 2016), with egs/custom's systems.
# Runs on that benchmark's data (--corpus), or on a stand-in made from LibriSpeech (--librispeech).
# shellcheck source=utils/recipe.sh
source "$(dirname "$0")/utils/recipe.sh"
option corpus DIR "" "the folder that holds forensic_eval_01's training and test folders"
option librispeech DIR "" "LibriSpeech, to build a stand-in from"
start_shared_recipe "$@"

if stage 0 "read the benchmark, or build its stand-in"; then
  build_standin
  if have_corpus "name the benchmark with --corpus DIR, or LibriSpeech with --librispeech DIR."; then
    run local/prepare.py "$corpus" "$data/corpus"
  fi
fi
run_custom "$data/corpus"

if stage 12 "the benchmark's own figures"; then
  run local/benchmark_figures.py "$data/eval/trials" "$exp/scores/eval/final.txt" "$exp/benchmark"
fi
show_results
cat "$exp/benchmark/metrics.json"
