//! No process list shows a variable's value or a link's token. That of this machine has the boxes' too.

use crate::support::*;

fn secret() -> String {
    format!("secret{:016x}", fastrand::u64(..))
}

/// Starts `command` with three secrets, one of which has every kind of character, and returns them.
fn attach_with_secrets(place: &mut Place, odd: &str, command: &str) -> (Terminal, [String; 3]) {
    let [configured, given, passed] = [secret(), secret(), secret()];
    let (kind, address) = place.name.split_once(':').unwrap();
    let settings = place.home.read_if_there(".config/boxterm/config.toml").unwrap_or_default();
    place.home.configure(&format!(
        "{settings}\n[boxes.b]\n{kind} = '{address}'\nenv = {{ CONFIGURED = '{configured}' }}"
    ));
    place.home.env.insert("PASSED".into(), format!("{passed}{odd}"));
    let line = format!("attach b -e GIVEN={given} -e PASSED {command}");
    (Terminal::boxterm(&place.home, &line), [configured, given, passed])
}

#[track_caller]
fn assert_in_no_process_list(secrets: &[String]) {
    secrets.iter().for_each(|secret| assert_eq!(processes_with(secret), [0; 0]));
}

fn check_shell(mut place: Place) {
    let odd = format!(" 'a' \"b\" $c `d` \\e !f\t\n\r\x03\x04\x7f界{}", "x".repeat(6000));
    let (mut terminal, secrets) = attach_with_secrets(&mut place, &odd, "");
    let home = &place.home;
    terminal.see(PROMPT);
    assert_in_no_process_list(&secrets);
    let kept = home.ok("capture b --since 0") + &home.read("s.history") + &home.ok("ls --json");
    assert!(!kept.contains("secret"), "{kept}");
    let file = place.scratch("values");
    terminal.press(format!("printf %s \"$CONFIGURED$GIVEN$PASSED\" > {file}; echo done$((6*7))\r"));
    terminal.see("done42");
    assert!(place.inside(&format!("cat {file}")).out == secrets.concat() + &odd);
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn variables_reach_a_host_unseen() {
    [Place::ssh(), Place::durable_ssh()].into_iter().for_each(check_shell);
}

#[test]
#[ignore = "needs Docker and Podman: run scripts/test"]
fn variables_reach_a_container_unseen() {
    [Place::docker(), Place::podman()].into_iter().for_each(check_shell);
}

#[test]
#[ignore = "needs a cluster: run scripts/test"]
fn variables_reach_a_kube_pod_unseen() {
    [Place::kube(), Place::durable_kube()].into_iter().for_each(check_shell);
}

#[test]
#[ignore = "needs Docker and Podman: run scripts/test"]
fn variables_reach_a_container_with_no_sh_unseen() {
    for kind in ["docker", "podman"] {
        let mut place = Place::with_image(kind, "bare");
        let command = "-- ash -c 'echo \"$CONFIGURED$GIVEN$PASSED.\"; read x'";
        let (mut terminal, secrets) = attach_with_secrets(&mut place, " $a 'b' \\", command);
        terminal.see(&(secrets.concat() + " $a 'b' \\."));
        assert_in_no_process_list(&secrets);
    }
}

#[test]
#[ignore = "needs sshd: run scripts/test"]
fn piped_input_waits_for_a_slow_login_to_read_its_variables() {
    let place = Place::ssh_with("IdentityFile ${HOME}/forced");
    place.force("sleep 3; eval \"$SSH_ORIGINAL_COMMAND\"");
    let line = "echo typed | boxterm attach ssh:keyless -e A=b -- sh -c 'read x; echo $A:$x'";
    assert_has(&place.home.sh(line).out, "b:typed");
}

#[test]
fn a_variable_that_is_not_set_is_not_passed_on_and_that_is_said() {
    let ran = Home::new().run("attach -e MISSING -- sh -c 'echo ${MISSING-unset}'");
    assert_eq!(ran.out, "unset\r\n");
    assert_has(&ran.err, "MISSING is not set here");
}

#[test]
fn a_link_is_taken_from_an_argument_or_a_variable_and_its_token_is_unseen() {
    let (home, mut guest) = (Home::new(), Home::new());
    serve_tcp(&home, "");
    home.ok("new local");
    let link = home.json("share local --json");
    let [url, token] = ["url", "token"].map(|field| link[field].as_str().unwrap().to_owned());
    let mut by_argument = Terminal::boxterm(&guest, &format!("attach '{url}'"));
    by_argument.see(PROMPT);
    guest.env.insert("BOXTERM_LINK".into(), url);
    let _by_variable = Terminal::boxterm(&guest, "attach");
    home.session_when("local/main", "clients", 2);
    assert_in_no_process_list(&[token]);
}
