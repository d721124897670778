# Once a model that holds fails.json has been asked, no model can answer any more.
[ "$1" = answer ] || exec "$RUNNER" "$@"
for model; do :; done
[ ! -e "$model/fails.json" ] || : >"$SITE/broken"
[ ! -e "$SITE/broken" ] || exit 1
exec "$RUNNER" "$@"
