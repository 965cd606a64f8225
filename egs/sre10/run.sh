#!/usr/bin/env bash
# A. Larcher, C. Levy, D. Matrouf and J.-F. Bonastre, "LIA NIST-SRE'10 systems", 2010.
# Runs on the LDC corpora (--corpus), or on a stand-in made from LibriSpeech (--librispeech).
# shellcheck source=utils/recipe.sh
source "$(dirname "$0")/utils/recipe.sh"
option corpus DIR "" "the folder that holds the corpora"
option corpora FILE "$recipe/conf/corpora.toml" "where each corpus is"
option librispeech DIR "" "LibriSpeech, to build a stand-in from"
option sizes "paper|standin" "" "model sizes; those that suit the corpus if not given"
option task "core|coreext" core "the SRE10 task"
option sph2pipe PROGRAM "" "decode SPHERE through this program instead of desphere"
option fusions FILE "$recipe/conf/fusions.txt" "lines 'fusion sub-system...'"
option threshold "dev|bayes" dev "decide at the best threshold on SRE08, or at the Bayes threshold"
option cost "2008|2010" 2010 "the detection cost that decides"
start_recipe "$@"
[[ ! $librispeech && ($corpus || ! -d $data/standin) ]] || sizes=${sizes:-standin}
[[ ${sizes:=paper} == paper || $sizes == standin ]] || fail "--sizes is paper or standin."
[[ $sizes == paper ]] || configs+=(--config "$recipe/conf/standin.toml")
lists=$data/nist
sides=({dev,eval}/{enroll,test})
#        stream   data  cohort
streams=("mix512  mix   svm"
         "mix2048 mix   gmm"
         "micro05 micro gmm")
#        system   stream  cohort step model
systems=("SVM512  mix512  svm    svm  svm"
         "GMM2048 mix2048 gmm    gmm  lfa"
         "REV2048 mix2048 gmm    gmm  lfa"
         "GMM512  micro05 gmm    gmm  lfa")

if stage 0 "build the stand-in (only with --librispeech)"; then
  build_standin
fi

if stage 1 "read the corpora and select the data of tables 1 and 2 and section 3.3"; then
  if have_corpus "name the corpora's folder with --corpus DIR, or LibriSpeech with --librispeech DIR."; then
    run local/prepare.py --task "$task" --sph2pipe "$sph2pipe" "$corpora" "$recipe/conf/selections.toml" "$corpus" "$lists"
  fi
fi

if stage 2 "LFCC and frame selection (section 2)"; then
  for sex in m f; do
    for part in background "${sides[@]}"; do
      run steps/make_feats.py "$lists/$sex/$part" "$exp/$sex/feats/$part"
    done
    for part in {ubm,u}_{mix,micro} cohort_{gmm,svm}; do
      run utils/subset_data_dir.py --utt-list "$lists/$sex/$part.list" "$exp/$sex/feats/"{background,"$part"}
    done
  done
fi

if stage 3 "the Mix512, Mix2048 and Micro05 UBMs of each sex (3.1)"; then
  for sex in m f; do
    for row in "${streams[@]}"; do
      read -r stream source _ <<<"$row"
      run steps/train_ubm.py --stream "$stream" "$exp/$sex/feats/ubm_$source" "$exp/$sex/$stream/ubm"
    done
  done
fi

if stage 4 "Baum-Welch statistics"; then
  for sex in m f; do
    for row in "${streams[@]}"; do
      read -r stream source cohort <<<"$row"
      for part in "u_$source" "cohort_$cohort" "${sides[@]}"; do
        run steps/compute_stats.py "$exp/$sex/$stream/ubm" "$exp/$sex/feats/$part" "$exp/$sex/$stream/stats/$part"
      done
    done
  done
fi

if stage 5 "the U matrices (3.2) and the SVM's negative examples (4.1)"; then
  for sex in m f; do
    for row in "${streams[@]}"; do
      read -r stream source _ <<<"$row"
      run steps/train_lfa.py --stream "$stream" "$exp/$sex/$stream/"{"stats/u_$source",lfa}
    done
    run steps/train_svm.py --system SVM512 "$exp/$sex/mix512/"{lfa,stats/cohort_svm,svm}
  done
fi

if stage 6 "SVM512, GMM2048, REV2048 and GMM512 (section 4), with ZT-norm (3.3)"; then
  for part in dev eval; do
    for row in "${systems[@]}"; do
      read -r system stream cohort step model <<<"$row"
      for sex in m f; do
        dir=$exp/$sex/$stream
        run "steps/score_$step.py" --system "$system" --cohort "$dir/stats/cohort_$cohort" "$dir/$model" \
          "$dir/stats/$part/"{enroll,test} "$lists/$sex/$part/index" "$exp/$sex/$system/$part"
        run steps/normalize_scores.py --system "$system" "$exp/$sex/$system/$part"{,.txt}
      done
      run utils/merge_scores.py "$exp"/{m,f}/"$system/$part.txt" "$exp/scores/$part/$system.txt"
    done
  done
fi

if stage 7 "fusion, learned on SRE08 (section 5), and the submission files"; then
  while read -r fusion members <&3; do
    read -ra members <<<"$members"
    [[ $fusion ]] || continue
    [[ "$fusion${members[*]}" =~ ^[[:alnum:]_\ ]+$ ]] || fail "$fusions: names are letters, digits and _, not '$fusion ${members[*]}'."
    files=("${members[@]/%/.txt}")
    run steps/train_fusion.py "$lists/dev/trials" "${files[@]/#/"$exp"/scores/dev/}" "$exp/fusion/$fusion"
    for part in dev eval; do
      run steps/fuse_scores.py --model "$exp/fusion/$fusion" "${files[@]/#/"$exp"/scores/$part/}" "$exp/scores/$part/$fusion.txt"
    done
    run local/submit.py --task "$task" --threshold "$threshold" --cost "$cost" "$lists/dev/trials" "$exp/scores/dev/$fusion.txt" \
      "$lists/eval/enroll" "$exp/scores/eval/$fusion.txt" "$exp/submission/$fusion.txt"
  done 3< <(tr -d '\r' <"$fusions" | sed $'1s/^\xef\xbb\xbf//' && echo)
  for part in dev eval; do
    [[ ! -f $lists/$part/trials ]] || run utils/copy_trials.py "$lists/$part/trials" "$exp/scores/$part/trials"
  done
fi

if stage 8 "DET plots and the bars of figure 4 (section 6)"; then
  run local/report.py "$fusions" "$lists" "$exp/scores/"{dev,eval} "$exp"
  show_results
fi
