# Stores the command's input, which the wrapper opens and then removes.
for __bt_in in /tmp/@NAME@ /dev/shm/@NAME@; do
    (umask 077 && set -C && : >$__bt_in) && break
done
[ "$__bt_why" ] || base64 -d >>$__bt_in <<'.'
@INPUT@.
[ "$__bt_why" ] || [ $(wc -c <$__bt_in) -eq @INPUT_LENGTH@ ] || __bt_why=input
