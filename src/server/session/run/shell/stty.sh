# Says where in the output the terminal begins, or stops, to put a carriage return before each line feed.
__bt_stty() { command stty "$@" 2>&7; set -- $?; __bt_say '@END@;modes\n\007'; return "$1"; }
stty() { { __bt_stty "$@"; } 7>&2 2>/dev/null; }
__bt_undo="$__bt_undo
unset -f stty"
