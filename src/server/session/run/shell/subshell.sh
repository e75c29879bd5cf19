# Nothing can keep `set -e` from ending dash or ash. So the script gets a subshell, which leaves its
# directory and variables in a file.
__bt_apart() {
    for __bt_state in /tmp/@NAME@ /dev/shm/@NAME@ ''; do
        (umask 077 && set -C && : >"$__bt_state") 2>/dev/null && break
    done
    (
        __bt_save() { set -- $?; { set; echo '[ "$PWD" -ef . ] || cd "$PWD"'; export -p; } >>"$__bt_state"; return "$1"; }
        __bt_watch() { \trap "{ __bt_save && :; } 2>/dev/null; $__bt_exit" EXIT; }
        __bt_watch
        \trap '\exit 130' INT
        eval "$1"
    )
    set -- $? "
$(command cat "$__bt_state"; command rm -f "$__bt_state")"
    __bt_v=
    # It unsets what the subshell has, and sets the rest. A value may have several lines, and an assignment may fail.
    while IFS= read -r __bt_line; do
        __bt_v="$__bt_v$__bt_line
"
        command eval ": $__bt_v" && { command eval "$__bt_v"; __bt_v=; }
    done 2>/dev/null <<E
$(set | while IFS== read -r name _; do case $2 in *"
$name="* | ?) ;; *) echo "unset $name" ;; esac; done | command grep -x 'unset [A-Za-z][A-Za-z0-9_]*')$2
E
    __bt_code=$1
}
case @ERREXIT@$__bt_flags in *e*)
    __bt_text="$__bt_first
$__bt_script" __bt_script= __bt_first='__bt_apart "$__bt_text"'
esac
