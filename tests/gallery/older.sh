# Passes for the runner of an earlier release.
[ "$1" = version ] && echo 0.0.9 && exit
exec "$RUNNER" "$@"
