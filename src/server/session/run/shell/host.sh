# Finds out whether this is the machine that the session is on.
__bt_where() {
    # Each ssh on the way takes one for its escape character.
    set -- '
~~~~'
    __bt_tildes=$((${#1} - 1)) __bt_started=
    read -r __bt_v </proc/1/stat && set -- ${__bt_v##*") "} && __bt_started=${20}
    __bt_host=$__bt_tildes,$__bt_started
    case @TILDES@ in any | $__bt_tildes) ;; *) return 1 ;; esac
    case @STARTED@ in any | ${__bt_started:-*}) ;; *) return 1 ;; esac
    # A shell that ssh started has its server among its parents, and one in a container has not.
    set -- - $$
    while [ @IS_SSH@ ] && [ -z "$SSH_CONNECTION" ] && read -r __bt_v <"/proc/$2/stat"; do
        case $__bt_v in *ssh* | *dropbear* | *tailscaled* | *teleport*) break ;; esac
        set -- ${__bt_v##*") "}
        [ "$2" != 0 ] || return 1
    done
    return 0
}
__bt_where || __bt_why="elsewhere $(uname -n)"
