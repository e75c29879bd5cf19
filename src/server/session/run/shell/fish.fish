# What fish does around a script. The pagers are local variables, so they go however it ends.
begin
    functions -q __bt_end; and __bt_end
    @PAGERS@
    set -g __bt_script @SCRIPT@
    set -l __bt_caption @CAPTION@
    set -g __bt_in '@FILE@'
    function __bt_say; echo -ne '\e]7771;'$argv >/dev/tty; end
    function __bt_begin; test -z $__bt_in; or command rm -f $__bt_in; __bt_say '@BEGIN@;fish,,@HOST@+\a\n'; end
    # These would print the new directory, for the terminal, into the output.
    set -g __bt_undo
    set -l __bt_v
    for __bt_v in __fish_update_cwd_osc __update_cwd_osc
        functions -q $__bt_v; and set -a __bt_undo (functions $__bt_v | string collect) $__bt_v
        functions -e $__bt_v
    end
    @EXTRAS@
    # Its event comes after Ctrl-C too.
    function __bt_end -e fish_postexec
        __bt_say "@END@;$status"'\n\a'
        string join \n -- $__bt_undo | source
        functions -e @FUNCTIONS@
        set -e @VARIABLES@
    end
    # A job may have printed among the rows that were typed.
    jobs -q; or printf '@ERASE@' >/dev/tty
    printf %s $__bt_caption >/dev/tty
    # In what is sourced, `exit` ends only that. A lower descriptor could be one that fish opens a file as.
    begin; echo 'begin; __bt_begin; eval $__bt_script; end @STDIN@$__bt_in' | source; end 57<&0
    __bt_end
end
