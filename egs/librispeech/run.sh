#!/usr/bin/env bash
# Real LibriSpeech voices through simulated PSTN, GSM and room channels. Downloads the speech unless given --corpus.
# shellcheck source=utils/recipe.sh
source "$(dirname "$0")/utils/recipe.sh"
option corpus DIR "" "a LibriSpeech tree; every part that is not evaluated trains"
option train-parts PARTS train-clean-100 "what to download for training"
option eval-parts PARTS dev-clean "what to evaluate on"
option url URL https://www.openslr.org/resources "OpenSLR or a mirror"
option md5sums FILE "" "checksums of the downloads, if not the published ones"
start_shared_recipe "$@"

if stage 0 "download LibriSpeech and simulate the channels"; then
  if [[ ! $corpus && $JFAKIT_MODE != check ]]; then
    read -ra downloads <<<"$train_parts $eval_parts"
    corpus=$data/download
    JFAKIT_MODE='' run local/download.py --url "$url" ${md5sums:+--md5sums "$md5sums"} "${downloads[@]}" "$corpus"
  fi
  [[ ! $corpus ]] || run local/simulate.py --eval-parts "$eval_parts" "$corpus" "$data/corpus"
fi
run_custom "$data/corpus"
show_results
