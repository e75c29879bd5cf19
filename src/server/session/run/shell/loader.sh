# What /bin/sh reads from the terminal. It prints the wrapper and the script, for the session's shell to run.
#
# It is one compound command, so none of it runs unless its end has come. Should the session's shell
# read it instead, that prints some text and runs nothing.
{
    __bt_text=@TEXT@ __bt_in= __bt_host= __bt_why=
    @CHECKS@
    [ ${#__bt_text} = @LENGTH@ ] || __bt_why=cut
    if [ "$__bt_why" ]; then
        [ -z "$__bt_in" ] || rm -f $__bt_in
        printf '\033]7771;@BEGIN@;!%s\007' "$__bt_why" >/dev/tty
    else
        printf "$__bt_text" "$__bt_in" "$__bt_host"
    fi
    case $- in *i*) ;; *) exit ;; esac
}
