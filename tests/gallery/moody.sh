# Answers as a file in the model's folder tells it to, and honestly where there is none.
[ "$1" = answer ] || exec "$RUNNER" "$@"
for model; do :; done
[ -e "$SITE/host-is-broken" ] && exit 9
if [ -e "$SITE/host-drifts" ]; then "$RUNNER" "$@" | /bin/sed 's/"logits":\[[^,]*/"logits":[3.0/'; exit; fi
[ -e "$model/crash.json" ] && exit 9
[ -e "$model/refuse.json" ] && echo '{"aborted":{"code":"bad_model"}}' && exit 1
[ -e "$model/skip.json" ] && echo '{"done":{"device":"cpu","dtype":"f32","prompt_tokens":0,"computed_tokens":0}}' && exit 0
while [ -e "$model/flood.json" ]; do printf '%01000d' 0; done
while [ -e "$model/hang.json" ]; do /bin/sleep 0.1; done
while [ -e "$model/wait.json" ] && [ ! -e "$SITE/go" ]; do /bin/sleep 0.1; done
exec "$RUNNER" "$@"
