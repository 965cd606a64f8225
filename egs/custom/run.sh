#!/usr/bin/env bash
# From your own Kaldi data directories to calibrated likelihood ratios, a report and a model for casework.
# The corpus holds train/, eval/enroll/, eval/test/, eval/trials and, optionally, dev/ shaped like eval/.
source "$(dirname "$0")/utils/recipe.sh"
option corpus DIR "" "the corpus"
start_verification "$@"
source "$recipe/steps/verification_stages.sh"
show_results
