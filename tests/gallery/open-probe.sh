# A runner whose probe is not confined.
[ "$1" = probe ] && exec "$RUNNER" probe
exec "$RUNNER" "$@"
