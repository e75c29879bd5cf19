//! `put` and `get`.

use std::process::Child;

use rustix::process::Signal;

use crate::support::*;

crate::in_places!([local], [ssh, docker, podman, kube], copies_are_exact_and_all_or_nothing);

/// Makes the directory `tree`, with odd names, modes and times.
const MAKE_TREE: &str = r#"set -e; mkdir -p tree/empty tree/ro "tree/$(printf 'd%.0s' $(seq 200))"; cd tree
    for name in -rf ' a  b ' "it's \"\$x\" *" 'back\n' "$(printf 'new\nline\t\377\033[31m')" .hidden 界 "$(echo d*)/long"; do echo "$name" >"./$name"; done
    cp ../data ro/data; : >nothing; mkdir out; ln -s ../../outside out/link; ln -s ro dir-link
    chmod 751 ./-rf; chmod 600 .hidden; touch -d 2001-02-03T04:05:06Z ./-rf ro/data empty ro .; chmod 555 ro"#;

/// All that a copy must keep of a directory. Busybox makes the link in `out` last, which changes the time of that.
fn describe(home: &Home, path: &str) -> String {
    let listed = r"find . -type l -printf '%p %l\n' -o -name out -o -printf '%p %y %m %Ts\n' | sort | cat -v";
    home.sh_ok(&format!(
        "cd {path} && {listed} && find . -type f -exec cksum {{}} + | sort | cat -v"
    ))
}

/// One test, since each box takes a while to make.
fn copies_are_exact_and_all_or_nothing(place: &Place) {
    let (home, dir) = (&place.home, place.scratch("far dir"));
    std::fs::write(home.path("data"), random_bytes(3 << 20)).unwrap();
    home.sh_ok(MAKE_TREE);
    place.inside(&format!("mkdir '{dir}'"));
    a_tree_and_single_files_come_back_the_same(place, &dir);
    nothing_is_replaced_without_force(place, &dir);
    a_relative_path_starts_where_the_shell_is(place, &dir);
    a_put_that_is_cut_leaves_the_old_file(place, &dir);
}

fn a_tree_and_single_files_come_back_the_same(place: &Place, dir: &str) {
    let (home, name) = (&place.home, &place.name);
    assert_eq!(
        home.ok(&format!("put {name} tree --to '{dir}'")),
        format!("tree -> {name}:{dir}/tree\n")
    );
    home.sh_ok("mkdir back singles");
    let said = home.ok(&format!("get {name} '{dir}/tree/' --to back"));
    assert_eq!(said, format!("{name}:{dir}/tree -> {}/tree\n", home.text_path("back")));
    assert_eq!(describe(home, "back/tree"), describe(home, "tree"));

    let said = home.sh_ok(&format!(
        "set -e; cd tree; set -- -rf it* new* ro/data; boxterm put {name} --to '{dir}' -- \"$@\"
        cp -p -- \"$@\" ../singles; cd ../singles; mkdir ../again
        for name in *; do boxterm get {name} \"{dir}/$name\" --to ../again; done; touch -r . ../again"
    ));
    assert!(!said.contains('\x1b'));
    assert_eq!(describe(home, "again"), describe(home, "singles"));
}

fn nothing_is_replaced_without_force(place: &Place, dir: &str) {
    let (home, name) = (&place.home, &place.name);
    home.sh_ok("echo changed >tree/nothing; echo new >tree/added");
    let far = |file: &str| place.inside(&format!("cat '{dir}/{file}'")).out;
    for source in ["tree", "data"] {
        assert_has(
            &home.fails(1, &format!("put {name} {source} --to '{dir}'")),
            "exists already; --force",
        );
    }
    assert_eq!(far("tree/nothing") + &far("tree/added"), "");
    home.ok(&format!("put {name} tree --to '{dir}' --force"));
    assert_eq!(far("tree/nothing") + &far("tree/added"), "changed\nnew\n");

    assert_has(
        &home.fails(1, &format!("get {name} '{dir}/tree' --to back")),
        "exists already; --force",
    );
    assert!(!home.path("back/tree/added").exists());
    home.ok(&format!("get {name} '{dir}/tree' --to back --force"));
    assert_eq!(
        home.sh_ok("cat back/tree/nothing; ls -A back back/tree/ro"),
        "changed\nback:\ntree\n\nback/tree/ro:\ndata\n"
    );
    assert_has(
        &home.fails(1, &format!("get {name} '{dir}/missing'")),
        &format!("there is no {dir}/missing"),
    );
}

fn a_relative_path_starts_where_the_shell_is(place: &Place, dir: &str) {
    let (home, id) = (&place.home, place.id("work"));
    home.output_of(&format!("{id} --cwd /"), &format!("cd '{dir}/tree/empty'; echo made >made"));
    home.write("notes", "hello");
    assert_eq!(
        home.ok(&format!("put {id} notes")),
        format!("notes -> {}:{dir}/tree/empty/notes\n", place.name)
    );
    home.ok(&format!("get {id} made"));
    assert_eq!(home.read("made") + &home.output_of(&id, "cat notes"), "made\nhello");
}

/// Starts to put a file of 64 GiB over `data`, and returns once some of it has arrived.
fn start_huge_put(place: &Place, dir: &str) -> Child {
    place.home.sh_ok("mkdir -p huge; truncate -s 64G huge/data");
    let put = place.home.spawn(&format!("put {} huge/data --to '{dir}' --force", place.name));
    until("some has arrived", || {
        place.inside(&format!("test -s '{dir}'/.boxterm-*/item")).status == 0
    });
    put
}

fn assert_unharmed(place: &Place, dir: &str) {
    until("the draft is gone", || {
        !place.inside(&format!("ls -A '{dir}'")).out.contains(".boxterm")
    });
    assert_eq!(
        place.inside(&format!("md5sum <'{dir}/data'")).out,
        place.home.sh_ok("md5sum <data")
    );
}

fn a_put_that_is_cut_leaves_the_old_file(place: &Place, dir: &str) {
    let mut put = start_huge_put(place, dir);
    put.kill().unwrap();
    put.wait().unwrap();
    assert_unharmed(place, dir);
}

/// A local box with the directory `far`, which has the file `data`.
fn local_with_data() -> (Place, String) {
    let place = Place::local();
    place.home.sh_ok("seq 1000 >data; mkdir far; cp data far");
    let dir = place.home.text_path("far");
    (place, dir)
}

/// Podman drops the output of a command that leaves input unread, and kubectl lingers.
#[test]
fn a_put_that_is_refused_reads_its_input_to_the_end() {
    let (place, dir) = local_with_data();
    let home = &place.home;
    home.write_program("bin/way", "#!/bin/sh\n\"$@\"\nwc -c >~/draft && mv ~/draft ~/unread\n");
    home.configure("[boxes.far]\ncommand = ['way']");
    assert_has(&home.fails(1, &format!("put far data --to {dir}")), "exists already");
    assert_eq!(until_some("it has ended", || home.read_if_there("unread")).trim(), "0");
}

#[test]
fn a_restart_or_a_crash_during_a_put_leaves_the_old_file() {
    let (place, dir) = local_with_data();
    for cut in [|home: &Home| drop(home.ok("restart")), |home: &Home| _ = home.kill_server()] {
        let put = start_huge_put(&place, &dir);
        cut(&place.home);
        assert_eq!(finished(put).status, 1);
        assert_unharmed(&place, &dir);
    }
}

#[test]
fn a_get_that_is_cut_leaves_the_old_file() {
    let (place, dir) = local_with_data();
    let home = &place.home;
    home.sh_ok("mkdir huge; truncate -s 64G huge/data");
    let cuts: [fn(&Home, u64); 3] = [
        |_, pid| signal(pid, Signal::INT),
        |home, _| drop(home.ok("restart")),
        |home, _| _ = home.kill_server(),
    ];
    for (cut, path) in cuts.into_iter().zip(["huge/data", "huge", "huge/data"]) {
        let get = home.spawn(&format!("get local {path} --to far --force"));
        until("some has arrived", || {
            home.sh("find far/.boxterm-* -size +1M | grep -q .").status == 0
        });
        cut(home, get.id().into());
        assert_eq!(finished(get).status, 1);
        assert_eq!(home.sh_ok("ls -A far"), "data\n");
        assert_unharmed(&place, &dir);
    }
}

#[test]
fn an_archive_that_ends_early_or_a_tool_that_fails_installs_nothing() {
    let (place, _) = local_with_data();
    let home = &place.home;
    home.sh_ok("mkdir tree; : >tree/a; : >tree/b");
    // To tar, an archive that ends after a whole entry is sound.
    home.write_program("bin/tar", "#!/bin/sh\nif [ $1 = -cf ]; then /usr/bin/tar \"$@\"; echo bad disk >&2; exit 2; fi\nhead -c 512 | /usr/bin/tar \"$@\"");
    assert_has(&home.fails(1, "put local tree --to far"), "cut short");
    assert_has(
        &home.fails(1, "get local tree data --to far"),
        "1 more path left to copy\nerror: bad disk",
    );
    assert_eq!(home.sh_ok("ls -A far"), "data\n");
}

#[test]
fn whatever_a_box_sends_get_writes_nothing_outside_its_directory() {
    let (place, _) = local_with_data();
    let home = &place.home;
    home.write_program("bin/tar", "#!/bin/sh\nexec cat \"$HOME/archive\"");
    home.sh_ok("mkdir tree into evil; echo harm >evil/data; ln -s $HOME/far evil/link; chmod 4755 evil/data");
    let get = |tar: &str| {
        home.sh_ok(&format!("/usr/bin/tar -C evil -cPf archive {tar}"));
        home.run("get local tree --to into --force")
    };
    for outside in ["../../far/", "../../../far/", "$HOME/far/"] {
        assert_has(&get(&format!("--transform \"s|^|{outside}|\" data")).err, "is outside");
    }
    assert_eq!(get("--transform 's|^data|link/data|' link data").status, 1);
    // The link is harmless by itself, and is not followed later.
    assert_eq!(get("link data").status, 0);
    assert_has(&get("--transform 's|^data|link/data|' data").err, "not a directory");
    assert_eq!(home.read("far/data"), seq(1000));
    assert_eq!(home.sh_ok("stat -c %a into/tree/data; ls -A into"), "755\ntree\n");
}

#[test]
#[ignore = "needs Docker: run scripts/test"]
fn a_user_who_is_not_root_keeps_modes_and_is_told_what_cannot_be_written() {
    let place = Place::docker();
    let home = &place.home;
    home.configure(&format!(
        "[boxes.db]\ndocker = \"{}\"\nuser = \"1000\"\ncwd = \"/tmp\"",
        place.container()
    ));
    home.sh_ok("mkdir -p tree/ro; echo one >tree/ro/a; chmod 666 tree/ro/a; chmod 550 tree/ro");
    home.ok("put db tree");
    assert_eq!(
        place.inside("cd /tmp; ls -A; stat -c '%a %u' tree/ro tree/ro/a; cat tree/ro/a").out,
        "tree\n750 1000\n666 1000\none\n"
    );
    place.inside("chmod 550 /tmp/tree/ro");
    assert_has(&home.fails(1, "put db tree --force"), "cannot write /tmp/tree/ro/a");
    assert_has(&home.fails(1, "put db tree --to /bin"), "cannot write in the directory /bin");
}

#[test]
fn a_file_needs_no_tar_and_a_directory_says_that_it_does() {
    let (place, _) = local_with_data();
    let home = &place.home;
    home.sh_ok("mkdir few back; for tool in cat ls mkdir mv rm chmod touch date; do ln -s /bin/$tool few; done");
    home.configure(&format!(
        "[boxes.small]\nlocal = true\nenv = {{ PATH = \"{}\" }}",
        home.text_path("few")
    ));
    home.sh_ok("boxterm put small data --to far --force && boxterm get small far/data --to back && cmp data back/data");
    assert_has(&home.fails(1, "put small far --to back"), "has no tar");
    assert_has(&home.fails(1, "get small far --to back"), "has no tar");
}

#[test]
fn mistakes_are_named_and_what_is_left_out_is_said() {
    let (place, _) = local_with_data();
    let home = &place.home;
    home.sh_ok("mkdir tree back far/sub; mkfifo tree/fifo; : >sub");
    for (line, why) in [
        ("put local data missing --to back", "cannot read missing"),
        ("put local data far/data --to back", "two of these are called data"),
        ("put local tree/fifo", "neither a file nor a directory"),
        ("put local /proc/version --to back", "does not give its size"),
        ("put local data --to nowhere", "cannot enter the directory"),
        ("put local sub --to far --force", "far/sub is a directory"),
        ("get local tree/fifo --to back", "neither a file nor a directory"),
        ("get local data --to nowhere", "there is no directory nowhere"),
        ("get local far/sub --force", "sub is not a directory"),
        ("put nobox data", "no box named"),
    ] {
        assert_has(&home.fails(1, line), why);
    }
    assert_eq!(home.sh_ok("ls -A back"), "");
    for line in ["put local tree --to far", "get local tree --to back"] {
        let ran = home.run(line);
        assert!(
            ran.status == 0 && ran.err.contains("fifo is a") && ran.err.contains("left out"),
            "{ran:?}"
        );
    }
    home.sh_ok("cd far/sub && boxterm get local '~/data' && boxterm put local . --to '~/back' && cmp ~/data ~/back/sub/data");
}

#[test]
fn a_large_copy_shows_its_progress_and_takes_little_memory() {
    let home = Home::new();
    let server = home.serve("");
    home.sh_ok("mkdir far; truncate -s 64G huge");
    for line in ["put local huge --to ~/far", "get local ~/huge --to far"] {
        let mut terminal = Terminal::boxterm(&home, line);
        terminal.see(" of 64.0 GiB (");
        until("much has been copied", || home.sh("find far -size +256M | grep -q .").status == 0);
        assert!(
            peak_resident_kib(terminal.pid()) < 48 << 10 && peak_resident_kib(server) < 48 << 10
        );
        terminal.press("\x03");
        terminal.see("error: interrupted");
        assert_eq!(terminal.finish(), 1);
        until("the draft is gone", || home.sh_ok("ls -A far").is_empty());
    }
}
