# Notes the card that each run is given. While $SITE/fault.conf exists, the stand-in driver is set
# up by it for the runs of a model that holds fails.json; with $SITE/fault-lasts, also for all later.
[ "$1" = answer ] || [ "$1" = fingerprint ] || exec "$RUNNER" "$@"
echo "$CUDA_VISIBLE_DEVICES" >>"$SITE/cards-given"
for model; do :; done
[ -e "$model/fails.json" ] && [ -e "$SITE/fault.conf" ] || exec "$RUNNER" "$@"
/bin/cp "$SITE/fault.conf" "$SITE/driver/cards.conf"
"$RUNNER" "$@"
code=$?
[ -e "$SITE/fault-lasts" ] || /bin/rm "$SITE/driver/cards.conf"
exit $code
