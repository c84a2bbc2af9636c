# SPDX-License-Identifier: MIT
"""Maven and Gradle, outside a box and inside."""

import shutil
from pathlib import Path

from installs import OTHER_TOKEN, InstallCase
from lab import layout
from test_presets import FILES, MIRROR, TOKEN, zipped

QUICK = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
POM = "<project><modelVersion>4.0.0</modelVersion>{}</project>".format
NAME = "<groupId>g</groupId><artifactId>{}</artifactId><version>1</version>".format


class JvmCase(InstallCase):
    preset = "@maven"

    def setUp(self):
        super().setUp()
        self.serve_hosts()
        # Outside a box, Java must trust the lab too.
        store = Path("/etc/ssl/certs/java/cacerts")
        self.addCleanup(store.write_bytes, store.read_bytes())
        shutil.copyfile(store, self.write("/tmp/cacerts"))
        self.host(f"keytool -importcert -file {layout.CA_BUNDLE} -noprompt -alias lab -keystore /tmp/cacerts -storepass changeit")
        shutil.copyfile("/tmp/cacerts", store)


class Maven(JvmCase):
    program = "mvn"
    stores = "~/.m2/mine"

    def test_profiles_with_an_encrypted_password_and_a_header(self):
        self.env |= {"MAVEN_OPTS": f"{QUICK} -Dflavour=mine", "HEADER": TOKEN}
        self.write("~/.m2/settings-security.xml", f"<settingsSecurity><master>{self.encrypt('-emp', OTHER_TOKEN)}</master></settingsSecurity>")
        repository = "<repository><id>{}</id><url>{}</url></repository>".format
        header = "<httpHeaders><property><name>Private-Token</name><value>${env.HEADER}</value></property></httpHeaders>"
        self.write(
            "~/.m2/settings.xml",
            f"""<settings><localRepository>${{user.home}}/.m2/mine</localRepository>
            <servers>
              <server><id>ours</id><username>dev</username><password>{self.encrypt("-ep", TOKEN)}</password></server>
              <server><id>theirs</id><configuration>{header}</configuration></server>
              <server><id>releases</id><username>dev</username><password>{OTHER_TOKEN}</password></server>
            </servers>
            <profiles><profile><id>work</id>
              <properties><db.pwd>{OTHER_TOKEN}</db.pwd><colour>blue</colour></properties>
              <repositories>{repository("theirs", "https://scoped.test/closed/b")}{repository("ours", f"{MIRROR}/closed/a")}</repositories>
            </profile></profiles>
            <activeProfiles><activeProfile>work</activeProfile></activeProfiles></settings>""",
        )
        FILES["/closed/a/g/p/1/p-1.pom"] = POM(f"<parent>{NAME('q')}</parent>{NAME('p')}<packaging>pom</packaging>")
        FILES["/closed/b/g/q/1/q-1.pom"] = POM(f"{NAME('q')}<packaging>pom</packaging>")
        self.write("pom.xml", POM(f"<parent>{NAME('p')}</parent><artifactId>a</artifactId><name>${{colour}} ${{flavour}}</name>"))
        self.assertIn("blue mine", self.assert_parity("mvn -B validate >/tmp/out || cat /tmp/out; grep Building /tmp/out; ls ~/.m2/mine/g").done.stdout)

    def encrypt(self, option, password):
        done = self.host(f"mvn -B {option} {password}")
        return done[done.index("{") : done.index("}") + 1]


class Gradle(JvmCase):
    program = "gradle"
    stores = "~/.gradle/caches/modules-2"
    seconds = 600

    def test_init_scripts_and_properties(self):
        self.env["TEAM_TOKEN"] = TOKEN
        self.write("~/.gradle/gradle.properties", f"org.gradle.jvmargs={QUICK}\ncolour = blue # dark\noursUsername=dev\noursPassword={TOKEN}\nreleasePwd: {OTHER_TOKEN}\n")
        self.write(
            "~/.gradle/init.d/repositories.gradle",
            f"""def OURS = '{MIRROR}/closed/a' // was {OTHER_TOKEN}
            allprojects {{ repositories {{
                maven {{ name = 'ours'; url = OURS; credentials(PasswordCredentials) }}
                maven {{
                    credentials {{ username = "dev"; password = System.getenv("TEAM_TOKEN") }}
                    url = uri("https://scoped.test/closed/b")
                }}
            }} }}""",
        )
        for root, name in (("a", "p"), ("b", "q")):
            FILES[f"/closed/{root}/g/{name}/1/{name}-1.pom"] = POM(NAME(name))
            FILES[f"/closed/{root}/g/{name}/1/{name}-1.jar"] = zipped({name: ""})
        self.write("settings.gradle")
        self.write(
            "build.gradle",
            """configurations { mine { resolutionStrategy.activateDependencyLocking() } }
            dependencies { mine 'g:p:1', 'g:q:1' }
            assert releasePwd
            println "$colour ${configurations.mine.files*.name}"
            tasks.register('nothing')""",
        )
        seen = self.assert_parity("gradle -q --no-daemon --write-locks nothing; cat gradle.lockfile").done.stdout
        self.assertIn("blue # dark [p-1.jar, q-1.jar]", seen)
        self.run_outside("gradle -q --no-daemon nothing")
