# Says where in the output the terminal begins, or stops, to put a carriage return before each line feed.
function stty; command stty $argv; set -l code $status; __bt_say '@END@;modes\n\a'; return $code; end
set -a __bt_undo 'functions -e stty'
