#!/usr/bin/env bash
# From your own Kaldi data directories to calibrated likelihood ratios, a report and a model for casework.
# The corpus holds train/, eval/enroll/, eval/test/, eval/trials and, optionally, dev/ and eval_NAME/ shaped like eval/.
# utils/make_corpus.sh makes one from a folder of recordings or a CSV file.

# `plan NAME` prints one of the lists of utils/write_plan.py, and unquoted lists split only at line ends.
# shellcheck disable=SC2046
# shellcheck source=utils/recipe.sh
source "$(dirname "$0")/utils/recipe.sh"
option corpus DIR "" "the corpus"
option_systems
start_recipe "$@"
write_plan
IFS=$'\n'
set -o noglob

# Before the stages, so that a wrong file is found at once, and a network can join a finished run at stage 6.
[[ ! $extractor ]] || JFAKIT_STAGE=1 JFAKIT_MODE='' run steps/import_network.py "$extractor" "$exp/network/extractor"

if stage 1 "check the corpus" && have_corpus "name the corpus with --corpus DIR."; then
  run "$JFAKIT_ROOT/local/import_corpus.py" "$corpus/train" "$data/train"
  for part in $(plan parts); do
    run "$JFAKIT_ROOT/local/import_corpus.py" --train "$corpus/train" --trials "$corpus/$part/trials" \
      --enroll $(plan "corpus_sides/$part") "$data/$part"
  done
fi

unheard=
for rate in $(plan top_rate); do # at any --stage, since the report repeats what it says
  JFAKIT_MODE='' run "$JFAKIT_ROOT/local/check_band.py" "$rate" "$data/train" "$exp/band.txt"
  unheard=$(<"$exp/band.txt")
done

if stage 2 "leave out what is not speech, and augment the training speech"; then
  for set in $(plan sets); do
    queue_with sets steps/screen_audio.py "$data/$set" "$exp/screened/$set"
  done
  run_queue
  for hours in $(plan sample_hours); do
    run utils/subset_data_dir.py --hours "$hours" "$exp/screened/"{train,"sample_${hours}h"}
  done
  for rate in $(plan copy_rates); do
    run steps/augment_data.py --rate "$rate" ${noises:+"--noises=$noises"} ${rooms:+"--rooms=$rooms"} \
      "$exp/screened/train" "$(plan "copies_at/$rate")"
  done
fi

# A large corpus trains each UBM on a sample of its audio. Its features are then made on the way to the statistics,
# and not stored unless something needs them. Each of these takes a stream.
sample() { echo "$exp/screened/sample_$(plan "ubm_hours/$1")h"; }
is_sampled() { [[ $(plan "ubm_hours/$1") ]] && ! cmp -s "$(sample "$1")/utt2spk" "$exp/screened/train/utt2spk"; }
stores_feats() { [[ $(plan "needs_feats/$1") ]] || ! is_sampled "$1"; }
ubm_data() { # a sample may have more than its share of unusable recordings; the whole set is held to the limit later
  if is_sampled "$1"; then printf '%s\n' --set data.max_unusable=1 "$(sample "$1")"; else echo "$exp/$1/feats/train"; fi
}
feats_or_audio() { if stores_feats "$1"; then echo "$exp/$1/feats"; else echo "$exp/screened"; fi; }
front_end() { ! stores_feats "$1" || printf '%s\n' --front-end "$exp/$1/feats/train"; }

if stage 3 "features and signal quality"; then
  for stream in $(plan streams_with_augmented_feats); do
    queue steps/make_feats.py --stream "$stream" "$(plan "copies/$stream")" "$exp/$stream/feats/augmented"
  done
  for set in $(plan sets); do
    for stream in $(plan streams); do
      stores_feats "$stream" || continue
      queue_with "$set" steps/make_feats.py --stream "$stream" "$exp/screened/$set" "$exp/$stream/feats/$set"
    done
  done
  run_queue
  for set in $(plan sets); do
    queue_with sets steps/measure_quality.py "$exp/screened/$set" "$exp/quality/$set"
  done
  run_queue
fi

if stage 4 "universal background models"; then
  for stream in $(plan streams); do
    queue steps/train_ubm.py --stream "$stream" $(ubm_data "$stream") "$exp/$stream/ubm"
  done
  run_queue
fi

if stage 5 "Baum-Welch statistics"; then
  for stream in $(plan augmented_streams); do
    queue_with sets steps/compute_stats.py --stream "$stream" $(front_end "$stream") "$exp/$stream/ubm" \
      "$(plan "augmented/$stream")" "$exp/$stream/stats/augmented"
  done
  for set in $(plan sets); do
    for stream in $(plan streams); do
      queue_with sets steps/compute_stats.py --stream "$stream" "$exp/$stream/ubm" \
        "$(feats_or_audio "$stream")/$set" "$exp/$stream/stats/$set"
    done
  done
  run_queue
fi

if stage 6 "i-vectors, and the network's vectors"; then
  if [[ $extractor ]]; then
    for set in $(plan sets); do
      run steps/run_network.py "$exp/network/extractor" "$exp/screened/$set" "$exp/network/vectors/$set"
    done
    for copies in $(plan network_copies); do
      run steps/run_network.py "$exp/network/extractor" "$copies" "$exp/network/vectors/augmented"
    done
  fi
  for stream in $(plan ivector_streams); do
    queue steps/train_ivector.py --stream "$stream" $(plan "training_stats/$stream") "$exp/$stream/extractor"
  done
  run_queue
  for stream in $(plan ivector_streams); do
    for set in $(plan "further_sets/$stream") $(plan sets); do
      queue_with "$stream" steps/extract_vectors.py "$exp/$stream/extractor" "$(plan "stats/$stream")/$set" \
        "$exp/$stream/ivectors/$set"
    done
  done
  run_queue
fi

if stage 7 "train the systems"; then
  for system in $(plan plain_systems); do
    queue steps/train_system.py --system "$system" $(plan "training/$system") "$exp/systems/$system/model"
  done
  for system in $(plan adapted_plda_systems); do
    inputs=$(plan "inputs/$system")
    queue steps/train_plda.py --system "$system" --adapt-to="$inputs/"{"$(plan enroll/eval)",eval/test} \
      $(plan "training/$system") "$exp/systems/$system/model"
  done
  for system in $(plan adapted_jfa_systems); do
    model=$exp/systems/$system/model
    run steps/train_system.py --system "$system" $(plan "training/$system") "$model.unadapted"
    queue steps/adapt_jfa.py --system "$system" "$model.unadapted" "$(plan "inputs/$system")/$(plan enroll/eval)" \
      "$model"
  done
  run_queue
fi

if stage 8 "score and normalise"; then
  for part in $(plan parts); do
    for system in $(plan systems); do
      inputs=$(plan "inputs/$system")
      queue steps/score_system.py --system "$system" --save-scorer --cohort "$inputs/train" "$exp/systems/$system/model" \
        "$inputs/"{"$(plan "enroll/$part")","$part/test"} "$data/$part/trials" "$exp/systems/$system/$part"
    done
    run_queue
    for system in $(plan systems); do
      queue_with "$part" steps/normalize_scores.py --system "$system" "$exp/systems/$system/$part" \
        "$exp/scores/$part/$system.txt"
    done
    run_queue
  done
fi

# Each prints arguments for a part: its two sides with their quality; and the systems' scores.
sides() { printf '%s\n' --enroll "$exp/quality/$(plan "enroll/$1")" --test "$exp/quality/$1/test"; }
scores() { for system in $(plan systems); do echo "$exp/scores/$1/$system.txt"; done; }
about() { [[ ! -f $corpus/about.txt ]] || printf '%s\n' --about "$corpus/about.txt"; }
learned_on=$(plan calibration_part)
reported=$(plan reported_part)

if stage 9 "fuse and calibrate"; then
  if [[ $reported == "$learned_on" ]]; then
    run steps/fuse_scores.py $(sides "$reported") --background "$exp/quality/train" --trials "$data/$reported/trials" \
      $(scores "$reported") "$exp/scores/$reported/final.txt"
  fi
  if [[ $(plan fused_parts) ]]; then
    run steps/train_fusion.py --held-out $(sides "$learned_on") --background "$exp/quality/train" \
      "$data/$learned_on/trials" $(scores "$learned_on") "$exp/fusion"
  fi
  for part in $(plan fused_parts); do
    held_out=(--held-out) # further sets may have the speakers that the fusion learned from
    [[ $part != eval ]] || held_out=() # with dev/, eval gets the very fusion that model.npz holds
    run steps/fuse_scores.py "${held_out[@]}" $(sides "$part") --model "$exp/fusion" $(scores "$part") \
      "$exp/scores/$part/final.txt"
  done
fi

if stage 10 "results and report"; then
  note=$unheard further=()
  [[ $reported == eval ]] || note+=" These figures are for dev, because eval has no labels."
  for part in $(plan further_parts); do further+=(--further "$data/$part"); done
  run steps/make_report.py $(sides "$reported") $(about) --note "$note" --train "$data/train" "${further[@]}" \
    "$data/$reported/trials" $(scores "$reported") "$exp/scores/$reported/final.txt" "$exp"
  report_made
fi

if stage 11 "the model for casework"; then
  parts=(--fused "$exp/scores/eval/final.txt")
  [[ $learned_on == eval ]] || parts+=(--fused "$exp/fusion" --other-audio "$data/eval")
  for system in $(plan systems); do
    parts+=(--scorer "$exp/systems/$system/$learned_on")
    [[ $learned_on == eval ]] || parts+=(--other-scores "$exp/scores/eval/$system.txt")
  done
  run steps/export_model.py --if-possible $(sides "$learned_on") --background "$exp/quality/train" $(about) \
    "${parts[@]}" --audio "$data/$learned_on" "$data/$learned_on/trials" $(scores "$learned_on") "$exp/model.npz"
fi
[[ $called_by_recipe ]] || show_results
