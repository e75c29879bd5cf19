# The functions that start a shell on a Windows host. They must run in Windows PowerShell 5.1, and
# stay short: they travel in the command line. windows.rs sets $osc, $instance and $refusal.
$ErrorActionPreference = 'Stop'
function Send-Handshake($text) {
    [Console]::Write("$([char]27)]$osc;$instance;$text$([char]7)")
}
function Stop-Start($status, $why) {
    Send-Handshake ''
    [Console]::WriteLine($refusal + $why)
    [Environment]::Exit($status)
}
function Enter-Directory($dir) {
    $path = if ($dir -match '^~($|[\\/])') { $HOME + $dir.Substring(1) } else { $dir }
    try { Set-Location -LiteralPath $path } catch { Stop-Start 126 "cannot enter the directory $dir in the box" }
}
function Read-Variables($request) {
    Send-Handshake $request
    $all = ''
    while ($true) {
        $line = ''
        while ([int]($key = [Console]::ReadKey($true).KeyChar) -ge 32) { $line += $key }
        if ($line -eq "$instance.") { break }
        if ($line.StartsWith("$instance+")) { $all += $line.Substring($instance.Length + 1) }
        elseif ($line) { Stop-Start 126 'keys were typed before the shell had its variables; start it again' }
    }
    iex ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($all)))
}
# Not with "&", which in 5.1 loses quotes and empty arguments.
function Start-Program($path, $arguments) {
    $start = New-Object Diagnostics.ProcessStartInfo
    $start.FileName = $path
    $start.Arguments = $arguments
    $start.UseShellExecute = $false
    $start.WorkingDirectory = $PWD.ProviderPath
    Send-Handshake "$PID;0;0"
    $process = [Diagnostics.Process]::Start($start)
    # After a Ctrl-C, which is the program's to act on, only "finally" still runs.
    try { $process.WaitForExit() } finally { [Environment]::Exit($process.ExitCode) }
}
# Batch files and cmd's own commands go through cmd.exe, which has other rules for quotes.
function Start-Command($name, $arguments, $cmdLine, $isCmd) {
    $path = @(Get-Command ([WildcardPattern]::Escape($name)) -CommandType Application -ErrorAction Ignore)[0].Path
    if ($path -and $path -notmatch '\.(bat|cmd)$') { Start-Program $path $arguments }
    if (!$path -and !$isCmd) { Stop-Start 127 "${name}: no such command in the box" }
    if (!$cmdLine) { Stop-Start 126 "cmd.exe cannot pass a quote, a % or a line break to $name" }
    Start-Program $env:ComSpec "/d /v:off /s /c `"$cmdLine`""
}
