#!/usr/bin/env bash
# The main job on synthetic voices: no download and no set-up. It ends with a worked case.
# shellcheck source=utils/recipe.sh
source "$(dirname "$0")/utils/recipe.sh"
start_shared_recipe "$@"
corpus=$data/corpus

if stage 0 "synthesise voices"; then
  run local/synthesise.py "$corpus"
fi
run_custom "$corpus"
show_results

if stage 12 "a worked case" && [[ -f $exp/model.npz ]]; then # a run with a swapped step has no model
  run utils/combine_data.py "$data/eval/"{enroll,test} "$data/population"
  run local/worked_case.py "$exp/model.npz" "$data/population" "$recipe/conf/case.toml" "$corpus/case" "$exp/case"
  cat "$exp/case/summary.txt"
elif [[ -d $exp/case ]]; then # an earlier model's
  mkdir -p "$exp/.dropped"
  mv --backup=numbered --no-target-directory "$exp/case" "$exp/.dropped/case"
fi
