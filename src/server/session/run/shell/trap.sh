# Follows the traps that a script sets, since the run has uses for the same ones.
__bt_trap() {
    [ "${1-}" != -- ] || shift
    case ${1--l} in -?*) return ;; esac
    __bt_v=${1#-}
    shift
    while [ $# != 0 ]; do
        case $1 in
            EXIT | 0) __bt_exit=$__bt_v ;;
            ERR | ZERR) __bt_err=$__bt_v ;;
            INT | SIGINT | 2) __bt_int=theirs ;;
        esac
        shift
    done
    __bt_watch
}
case $__bt_shell,${SHELLOPTS-} in sh,* | *posix*)
    alias trap='${__bt_wrap-} trap'
    __bt_wrap=__bt_wrap
    __bt_wrap() { { shift; \trap "$@" 2>&7 && __bt_trap "$@"; } 7>&2 2>/dev/null; }
    __bt_undo='unalias trap' ;;
*)
    eval 'function trap {
        { [ $__bt_shell != zsh ] || setopt localoptions posixtraps nolocaltraps
        builtin trap "$@" 2>&7 && __bt_trap "$@"; } 7>&2 2>/dev/null; }'
    __bt_undo='unset -f trap' ;;
esac
