use crate::folder::{Home, assert_says};
use crate::publisher::zip;
use crate::server::Server;
use std::process::Command;

fn module(text: &str) -> String {
    format!("output \"text\" {{ value = \"{text}\" }}\n")
}

/// The output of the module that `arguments` call, once it is installed.
fn installed(home: &Home, arguments: &str, init: &str) -> Result<String, String> {
    home.write(
        "a/main.tf",
        &format!("module \"m\" {{\n{arguments}\n}}\noutput \"text\" {{ value = module.m.text }}\n"),
    );
    home.run("a", init)?;
    home.run("a", "apply -auto-approve")?;
    home.run("a", "output -raw text")
}

/// Commits `first` with the tag `v1`, and then `second`.
fn repository(home: &Home) -> String {
    let git = |line: &str| {
        let identity = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
            "-c",
            "commit.gpgsign=false",
        ];
        assert!(
            Command::new("git")
                .current_dir(home.path("repo"))
                .args(identity)
                .args(line.split(' '))
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    home.write(
        "repo/outer/main.tf",
        "module \"inner\" { source = \"../inner\" }\noutput \"text\" { value = module.inner.text }\n",
    );
    home.write("repo/inner/main.tf", &module("first"));
    ["init", "add .", "commit -m first", "tag v1"]
        .into_iter()
        .for_each(git);
    home.write("repo/inner/main.tf", &module("second"));
    git("commit -am second");
    format!("git::file://{}", home.path("repo").display())
}

#[test]
fn git_gives_the_ref_and_the_subfolder_with_its_siblings() {
    let home = Home::new(&[&Server::start()], "");
    let repository = repository(&home);
    for (options, text) in [
        ("", "second"),
        ("?ref=v1", "first"),
        ("?depth=1", "second"),
        ("?ref=v1&depth=1", "first"),
    ] {
        assert_eq!(
            installed(
                &home,
                &format!("source = \"{repository}//outer{options}\""),
                "init"
            )
            .unwrap(),
            text
        );
    }
    assert_says(
        &home.read("a/.terraform/modules/modules.json"),
        r#"{"Key":"m.inner","Source":"../inner","Dir":".terraform/modules/m/inner"}"#,
    );
    assert_says(
        &installed(
            &home,
            &format!("source = \"{repository}//outer?ref=v9\""),
            "init",
        )
        .unwrap_err(),
        "v9",
    );
    assert_says(
        &installed(
            &home,
            &format!("source = \"{repository}?ref=--upload-pack=x\""),
            "init",
        )
        .unwrap_err(),
        "\"ref\"",
    );
    assert_says(&home.run("a", "plan").unwrap_err(), "berm init");
}

#[test]
fn a_registry_gives_the_newest_allowed_version_until_an_upgrade() {
    let server = Server::start();
    let home = Home::new(&[&server], "");
    let list = |versions: &[&str]| {
        let listed: Vec<_> = versions
            .iter()
            .map(|version| serde_json::json!({ "version": version }))
            .collect();
        server.put(
            "/m/acme/net/aws/versions",
            serde_json::json!({ "modules": [{ "versions": listed }] }).to_string(),
        );
        versions.iter().for_each(|version| {
            server.put(
                &format!("/{version}.zip"),
                zip(&[("net-x/sub/main.tf", module(version).as_bytes())]),
            )
        });
    };
    server.put_header(
        "/m/acme/net/aws/1.2.0/download",
        204,
        "X-Terraform-Get",
        "/1.2.0.zip//*",
    );
    server.put(
        "/m/acme/net/aws/1.10.0/download",
        format!(
            r#"{{"location": "https://{}/1.10.0.zip//net-x"}}"#,
            server.host
        ),
    );
    let call = "source = \"acme/net/aws//sub\"\nversion = \"~> 1.0\"";
    list(&["1.2.0", "2.0.0"]);
    assert_eq!(installed(&home, call, "init").unwrap(), "1.2.0");
    assert_says(
        &home.read("a/.terraform/modules/modules.json"),
        r#""Source":"registry.terraform.io/acme/net/aws//sub","Version":"1.2.0""#,
    );
    list(&["1.2.0", "1.10.0", "2.0.0"]);
    server.requests();
    assert_eq!(installed(&home, call, "init").unwrap(), "1.2.0");
    assert_eq!(server.requests(), []);
    assert_eq!(installed(&home, call, "init -upgrade").unwrap(), "1.10.0");
    assert_says(
        &installed(&home, &call.replace("~> 1.0", "> 2"), "init").unwrap_err(),
        "The newest is 2.0.0",
    );
}

#[test]
fn a_page_may_name_an_archive_but_not_a_local_folder() {
    let server = Server::start();
    let home = Home::new(&[&server], "");
    server.put("/get", zip(&[("main.tf", module("found").as_bytes())]));
    server.put(
        "/page",
        r#"<html><meta name="terraform-get" content="/get?a=1&amp;archive=zip"></html>"#,
    );
    assert_eq!(
        installed(
            &home,
            &format!("source = \"https://{}/page\"", server.host),
            "init"
        )
        .unwrap(),
        "found"
    );
    server.put_header("/local", 200, "X-Terraform-Get", "file:///etc");
    assert_says(
        &installed(
            &home,
            &format!("source = \"https://{}/local\"", server.host),
            "init",
        )
        .unwrap_err(),
        "not a remote package",
    );
    let checked = format!(
        "source = \"https://{}/get?archive=zip&checksum=sha256:00\"",
        server.host
    );
    assert_says(
        &installed(&home, &checked, "init").unwrap_err(),
        "does not match its checksum",
    );
    let unchecked = format!("source = \"https://{}/page?checksum=md5:00\"", server.host);
    assert_says(
        &installed(&home, &unchecked, "init").unwrap_err(),
        "Only an archive can have a checksum",
    );
}

#[test]
fn wildcards_must_fit_one_folder() {
    let server = Server::start();
    let home = Home::new(&[&server], "");
    let (vpc, dns) = (module("vpc"), module("dns"));
    let files = [
        ("vpc-1.2/main.tf", vpc.as_bytes()),
        ("dns-3/main.tf", dns.as_bytes()),
    ];
    server.put("/m.zip", zip(&files));
    let get = |folder: &str| {
        let source = format!("source = \"https://{}/m.zip//{folder}\"", server.host);
        installed(&home, &source, "init")
    };
    assert_eq!(get("vpc-*").unwrap(), "vpc");
    assert_says(&get("*").unwrap_err(), "more than one folder");
    assert_says(&get("iam-*").unwrap_err(), "no folder");
}

#[test]
fn no_archive_entry_leaves_its_folder() {
    let server = Server::start();
    let home = Home::new(&[&server], "");
    let tar = |name: &[u8], link: Option<&str>| {
        let mut header = tar::Header::new_gnu();
        let mut archive = tar::Builder::new(Vec::new());
        header.as_old_mut().name[..name.len()].copy_from_slice(name);
        header.set_entry_type(if link.is_some() {
            tar::EntryType::Symlink
        } else {
            tar::EntryType::Regular
        });
        link.iter()
            .for_each(|target| header.set_link_name(target).unwrap());
        header.set_size(0);
        header.set_cksum();
        archive.append(&header, std::io::empty()).unwrap();
        archive.into_inner().unwrap()
    };
    server.put("/up.zip", zip(&[("../../../../escaped", b"")]));
    server.put("/up.tar", tar(b"../../../../escaped", None));
    server.put("/link.tar", tar(b"escaped", Some("../../../..")));
    for name in ["up.zip", "up.tar", "link.tar"] {
        assert_says(
            &installed(
                &home,
                &format!("source = \"https://{}/{name}\"", server.host),
                "init",
            )
            .unwrap_err(),
            "Cannot unpack",
        );
        assert!(!home.path("a/escaped").exists());
        assert_eq!(
            home.path("a/.terraform/modules")
                .read_dir()
                .unwrap()
                .count(),
            0
        );
    }
}

#[test]
fn every_kind_of_checksum_is_checked() {
    let server = Server::start();
    let home = Home::new(&[&server], "");
    // An empty tar archive, whose digests are those of 1024 zero bytes.
    server.put("/m.tar", [0; 1024]);
    let md5 = "0f343b0931126a20f133d67c2b018a3b";
    let sha1 = "60cacbf3d72e1e7834203da608037b1bf83b40e8";
    let sha512 = format!(
        "sha512:{:x}",
        <sha2::Sha512 as sha2::Digest>::digest([0; 1024])
    );
    server.put(
        "/gnu",
        format!("{}  other.tar\n{sha1} *dist/m.tar\n", "0".repeat(40)),
    );
    server.put("/bsd", format!("MD5 (m.tar) = {md5}\n"));
    let get = |checksum: &str| {
        home.write(
            "a/main.tf",
            &format!(
                "module \"m\" {{ source = \"https://{}/m.tar?checksum={checksum}\" }}",
                server.host
            ),
        );
        home.run("a", "get -update")
    };
    let list = |name: &str| format!("file:https://{}/{name}", server.host);
    for checksum in [
        format!("md5:{md5}"),
        format!("SHA1:{sha1}"),
        String::new(),
        sha1.to_owned(),
        sha512,
        list("gnu"),
        list("bsd"),
    ] {
        get(&checksum).unwrap();
    }
    assert_says(
        &get(&md5.replace('0', "1")).unwrap_err(),
        "does not match its checksum",
    );
    assert_says(&get("crc32:0").unwrap_err(), "must be of the kind");
}

#[test]
fn an_s3_prefix_is_a_folder_that_no_key_leaves() {
    let server = Server::start();
    let home = Home::new(&[&server], "");
    let list = |keys: &[&str]| {
        let contents: String = keys
            .iter()
            .map(|key| format!("<Contents><Key>{key}</Key></Contents>"))
            .collect();
        server.put(
            "/bucket/",
            format!("<ListBucketResult>{contents}</ListBucketResult>"),
        );
    };
    server.put(
        "/bucket/net/main.tf",
        "output \"text\" { value = file(\"${path.module}/data/text\") }",
    );
    server.put("/bucket/net/data/text", "found");
    server.put("/bucket/net/../out", "");
    let source = format!(
        "source = \"s3::https://{}/bucket/net?aws_access_key_id=a&aws_access_key_secret=b\"",
        server.host
    );
    list(&["net/", "net/main.tf", "net/data/text"]);
    assert_eq!(installed(&home, &source, "init").unwrap(), "found");
    list(&["net/../out"]);
    assert_says(
        &installed(&home, &source, "init -upgrade").unwrap_err(),
        "leads out of",
    );
    list(&[]);
    assert_says(
        &installed(&home, &source, "init -upgrade").unwrap_err(),
        "no object has that prefix",
    );
}
