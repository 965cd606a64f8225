# The stages from a corpus in egs/custom's layout, $corpus, to calibrated likelihood ratios and a model for casework.
# Sourced by the recipes that share them, after their own stage 0.
# shellcheck shell=bash disable=SC2154

if stage 1 "check the corpus"; then
  if have_corpus "name the corpus with --corpus DIR. It holds train/, eval/enroll/, eval/test/ and eval/trials."; then
    [[ -d $corpus ]] || [[ $JFAKIT_MODE == check ]] || fail "the corpus $corpus is not a folder."
    run "$JFAKIT_ROOT/local/import_corpus.py" "$corpus/train" "$data/train"
    for part in dev eval; do
      [[ $part == eval || -d $corpus/dev ]] || continue
      labelled=--labelled
      [[ $part == dev || ! -d $corpus/dev ]] || labelled=
      run "$JFAKIT_ROOT/local/import_corpus.py" $labelled --train "$corpus/train" --trials "$corpus/$part/trials" \
        --enroll "$corpus/$part/enroll" "$corpus/$part/test" "$data/$part"
    done
  fi
fi

parts=(eval)
[[ ! -d ${corpus:-$data}/dev ]] || parts=(dev eval)
sets=(train)
for part in "${parts[@]}"; do sets+=("$part/enroll" "$part/test"); done
plan=$(run utils/plan_systems.py "$data/train" "$systems")
column() { awk "$1"' && !seen[$'"$2"']++ { print $'"$2"' }' <<<"$plan"; } # FILTER NUMBER: its distinct values
# training_sets STREAM KIND AUGMENTED: sets the array `training` to that stream's stats or ivectors directories.
training_sets() {
  training=("$exp/$1/$2/train")
  (($3 == 0)) || training+=("$exp/$1/$2/augmented")
}
# shellcheck disable=SC2016
streams=$(column '$4 != "embeddings"' 3) augmented_streams=$(column '$5' 3) ivector_streams=$(column '$4 == "ivectors"' 3)

if stage 2 "leave out what is not speech, and augment the training speech"; then
  for set in "${sets[@]}"; do
    run steps/screen_audio.py "$data/$set" "$exp/screened/$set"
  done
  [[ ! $augmented_streams ]] || run steps/augment_data.py "$exp/screened/train" "$data/augmented"
fi

if stage 3 "features and signal quality"; then
  for set in "${sets[@]}"; do
    for stream in $streams; do
      queue steps/make_feats.py --stream "$stream" "$exp/screened/$set" "$exp/$stream/feats/$set"
    done
    queue steps/measure_quality.py "$exp/screened/$set" "$exp/quality/$set"
  done
  run_queue
fi

if stage 4 "universal background models"; then
  for stream in $streams; do
    queue steps/train_ubm.py --stream "$stream" "$exp/$stream/feats/train" "$exp/$stream/ubm"
  done
  run_queue
fi

if stage 5 "Baum-Welch statistics"; then
  for stream in $augmented_streams; do
    queue steps/compute_stats.py --stream "$stream" --front-end "$exp/$stream/feats/train" "$exp/$stream/ubm" \
      "$data/augmented" "$exp/$stream/stats/augmented"
  done
  for set in "${sets[@]}"; do
    for stream in $streams; do
      queue steps/compute_stats.py --stream "$stream" "$exp/$stream/ubm" "$exp/$stream/"{feats,stats}"/$set"
    done
  done
  run_queue
fi

if stage 6 "i-vectors"; then
  for stream in $ivector_streams; do
    training_sets "$stream" stats "$(grep -c " $stream ivectors 1" <<<"$plan")"
    queue steps/train_ivector.py --stream "$stream" "${training[@]}" "$exp/$stream/extractor"
  done
  run_queue
  for set in augmented "${sets[@]}"; do
    for stream in $ivector_streams; do
      [[ $set != augmented || $plan == *" $stream ivectors 1"* ]] || continue
      queue steps/extract_vectors.py "$exp/$stream/extractor" "$exp/$stream/"{stats,ivectors}"/$set"
    done
  done
  run_queue
fi

if stage 7 "train the systems"; then
  while read -r name kind stream source augmented adapted <&3; do
    training_sets "$stream" "$source" "$augmented"
    inputs=$exp/$stream/$source model=$exp/systems/$name/model
    [[ $source != embeddings ]] || inputs=$data training=("$data/train")
    if ((!adapted)); then
      queue steps/train_system.py --system "$name" "${training[@]}" "$model"
    elif [[ $kind == plda ]]; then
      queue steps/train_plda.py --system "$name" --adapt-to="$inputs/eval/"{enroll,test} "${training[@]}" "$model"
    else
      run steps/train_system.py --system "$name" "${training[@]}" "$model.unadapted"
      queue steps/adapt_jfa.py --system "$name" "$model.unadapted" "$inputs/eval/enroll" "$model"
    fi
  done 3<<<"$plan"
  run_queue
fi

if stage 8 "score and normalise"; then
  for part in "${parts[@]}"; do
    while read -r name _ stream source _; do
      inputs=$exp/$stream/$source
      [[ $source != embeddings ]] || inputs=$data
      queue steps/score_system.py --system "$name" --save-scorer --cohort "$inputs/train" "$exp/systems/$name/model" \
        "$inputs/$part/"{enroll,test} "$data/$part/trials" "$exp/systems/$name/$part"
    done <<<"$plan"
    run_queue
    for name in $(column 1 1); do
      queue steps/normalize_scores.py --system "$name" "$exp/systems/$name/$part" "$exp/scores/$part/$name.txt"
    done
    run_queue
  done
fi

# of PART: sets `scores` to each system's score file, and `sides` to the options that describe the trials' two sides.
of() {
  scores=() sides=(--enroll "$exp/quality/$1/enroll" --test "$exp/quality/$1/test")
  for name in $(column 1 1); do scores+=("$exp/scores/$1/$name.txt"); done
}
learned_on=${parts[0]} reported=eval
[[ -f $data/eval/labelled ]] || reported=$learned_on

if stage 9 "fuse and calibrate"; then
  of "$learned_on"
  if [[ $reported == "$learned_on" ]]; then
    run steps/fuse_scores.py "${sides[@]}" --background "$exp/quality/train" --trials "$data/$learned_on/trials" \
      "${scores[@]}" "$exp/scores/$learned_on/final.txt"
  fi
  if [[ $learned_on == dev ]]; then
    run steps/train_fusion.py "${sides[@]}" --background "$exp/quality/train" "$data/dev/trials" "${scores[@]}" "$exp/fusion"
    of eval
    run steps/fuse_scores.py "${sides[@]}" --model "$exp/fusion" "${scores[@]}" "$exp/scores/eval/final.txt"
  fi
fi

about=()
[[ ! -f $corpus/about.txt ]] || about=(--about "$corpus/about.txt")

if stage 10 "results and report"; then
  of "$reported"
  run steps/make_report.py "${sides[@]}" ${about[@]+"${about[@]}"} "$data/$reported/trials" "${scores[@]}" \
    "$exp/scores/$reported/final.txt" "$exp"
fi

if stage 11 "the model for casework"; then
  of "$learned_on"
  scorers=()
  for name in $(column 1 1); do scorers+=(--scorer "$exp/systems/$name/$learned_on"); done
  run steps/export_model.py --if-possible "${sides[@]}" --background "$exp/quality/train" ${about[@]+"${about[@]}"} \
    "${scorers[@]}" "$data/$learned_on/trials" "${scores[@]}" "$exp/model.npz"
fi
